"""The commands that start a project and run it."""

from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.shared import (
    CONFIG,
    ConfigFile,
    Folder,
    Overrides,
    echo,
    new_folder,
    plain_errors,
    point_to_report,
    terminal,
)


def init(
    template: Annotated[
        str, typer.Argument(help="nasdaq (real bars), simulated (many stocks), or a-share or us (downloaded).")
    ] = "nasdaq",
) -> None:
    """Write a config.toml to start from."""
    from tidecast.workflows.init import write_template

    with plain_errors():
        write_template(template, CONFIG)
    echo("Wrote config.toml. Run it with: tidecast backtest")


def backtest(config: ConfigFile = CONFIG, out: Folder = None, overrides: Overrides = None) -> None:
    """Train, trade and report."""
    from tidecast.analysis.terminal import print_summary
    from tidecast.workflows.backtest import backtest

    folder, console = out or new_folder(), terminal()
    with plain_errors():
        result = backtest(config, folder, overrides or ())
    print_summary(result.evaluation, console)
    if result.fits_trained or result.fits_cached:
        console.print(f"Fits: {result.fits_trained} trained, {result.fits_cached} from the cache.")
    point_to_report(folder)


def reproduce(
    paper: Annotated[str, typer.Argument(help="attention, sar-gan, hfcm or svm-lstm.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder with a file for each symbol; by default, they are downloaded."),
    ] = None,
    out: Folder = None,
    quick: Annotated[bool, typer.Option("--quick", help="Short training and few runs: a few minutes.")] = False,
    ablations: Annotated[bool, typer.Option(help="Whether to go beyond the main comparison.")] = True,
    epochs: Annotated[int | None, typer.Option(min=1, max=100_000, help="In place of the protocol's.")] = None,
    news: Annotated[Path | None, typer.Option(metavar="FILE", help="Dated headlines, for svm-lstm.")] = None,
) -> None:
    """Run a paper's protocol, and test its claims."""
    from tidecast.analysis.terminal import print_findings
    from tidecast.workflows.papers.run import reproduce

    folder, console = out or new_folder(), terminal()
    with plain_errors():
        findings = reproduce(paper, data, folder, quick=quick, ablations=ablations, epochs=epochs, news=news)
    print_findings(findings, console)
    point_to_report(folder)
