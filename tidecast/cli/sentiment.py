"""The commands about sentiment."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.shared import Overrides, echo, plain_errors


class Kernel(StrEnum):
    linear = "linear"
    poly = "poly"
    rbf = "rbf"


def train(
    file: Annotated[Path, typer.Argument(help="A table with text and label columns; with --returns, a config.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")] = Path("sentiment.safetensors"),
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Labelled texts to test on.")] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take the labels from built-in, or a Hugging Face model.")
    ] = None,
    returns: Annotated[bool, typer.Option("--returns", help="Take the labels from later returns.")] = False,
    kernel: Annotated[Kernel, typer.Option(help="The SVM's kernel.")] = Kernel.linear,
    overrides: Overrides = None,
) -> None:
    """Train a sentiment model, test it on held-out texts, and save it."""
    if returns and (teacher or test):
        raise typer.BadParameter("returns give both the labels and the test. Leave out --teacher and --test.")
    if not returns and (overrides or file.suffix.lower() == ".toml"):
        raise typer.BadParameter("a config is for learning from later returns. Add --returns.")
    from tidecast.workflows.outputs import check_absent
    from tidecast.workflows.sentiment import learn_labels
    from tidecast.workflows.sentiment_files import save_model

    with plain_errors():
        check_absent(out)
        if returns:
            from tidecast.workflows.sentiment_returns import learn_returns

            lesson = learn_returns(file, overrides or (), kernel.value)
        else:
            lesson = learn_labels(file, test, teacher, kernel.value)
        save_model(lesson.scorer, out)
    marks, until = lesson.marks, lesson.scorer.learnt_until
    echo(
        f"On {marks.texts:,} held-out texts: accuracy {marks.accuracy:.3f}, macro F1 {marks.macro_f1:.3f}, "
        f"majority rate {marks.majority:.3f}"
    )
    for note in lesson.notes:
        echo(note)
    when = f", up to {until:%Y-%m-%d %H:%M} UTC" if until else ""
    echo(f"Saved {out}, which learnt from {lesson.learnt_from:,} texts{when}.")


def score(
    file: Annotated[Path, typer.Argument(help="A table with a text column.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="A new file.")],
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From `news train`; by default, the built-in model.")
    ] = None,
) -> None:
    """Add a score from -1 to 1, and a label, to each text."""
    from tidecast.workflows.sentiment_files import score_file

    with plain_errors():
        counts = score_file(file, out, model)
    echo(f"Saved {out}: {', '.join(f'{count:,} {label}' for label, count in counts.items()) or 'no texts'}.")
