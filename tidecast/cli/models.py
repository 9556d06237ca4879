"""The commands about models."""

from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.shared import CONFIG, ConfigFile, Overrides, echo, plain_errors, terminal


def models(
    name: Annotated[str | None, typer.Argument(help="One model, to see what its settings mean.")] = None,
) -> None:
    """List the models and their settings."""
    from tidecast.workflows.catalogue import catalogue, settings_table

    with plain_errors():
        terminal().print(settings_table(name) if name else catalogue())


def check_model(
    name: Annotated[str, typer.Argument(help="A built-in name, my_file.py:Mine or an import path.")],
    overrides: Overrides = None,
) -> None:
    """Test that a model learns, is causal and repeatable, and can be saved."""
    from tidecast.workflows.config_file import parse_overrides
    from tidecast.workflows.model_check import check_model

    with plain_errors():
        sections = parse_overrides(overrides or ())
        settings = sections.pop("model", {})
        if sections:
            raise typer.BadParameter("the test fixes all but the model. Set only model.KEY.", param_hint="--set")
        checks = check_model({"name": name, **settings})
    for check in checks:
        echo(f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check.detail}")
    raise typer.Exit(0 if all(check.passed for check in checks) else 1)


def train(
    config: ConfigFile = CONFIG,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")] = Path("model.safetensors"),
    overrides: Overrides = None,
) -> None:
    """Fit the model on all the bars, and save it."""
    from tidecast.workflows.train import train

    with plain_errors():
        until = train(config, out, overrides or ())
    echo(f"Saved {out}, which learnt from bars up to {until}. To test it on later ones:")
    echo(f'tidecast backtest --set model.name=saved --set "model.path={out}"')
