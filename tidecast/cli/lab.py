"""The commands that run a config many times."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

if TYPE_CHECKING:
    from tidecast.analysis.dossier import Dossier


def compare(
    config: ConfigFile = CONFIG,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME,...", help="Names, a score file or a TOML table. Repeat for more."),
    ] = None,
    out: Folder = None,
    overrides: Overrides = None,
) -> None:
    """Set models beside the config's own and the baselines."""
    from tidecast.workflows.experiments.compare import compare
    from tidecast.workflows.experiments.line_up import parse_models

    folder = out or new_folder()
    with plain_errors():
        show(compare(config, parse_models(models or ()), folder, overrides or ()), folder)


def sweep(
    config: ConfigFile = CONFIG,
    over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SECTION.KEY=VALUES", help="A list such as 5,10,20 or a range such as 0..0.01:11. Repeat."
        ),
    ] = None,
    draws: Annotated[int | None, typer.Option(help="Try so many at random, in place of the whole grid.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the draws.")] = 0,
    split: Annotated[str, typer.Option(help="The later period's first date, or the earlier one's share.")] = "0.7",
    by: Annotated[str, typer.Option(help="What to choose by: sharpe or information_ratio.")] = "sharpe",
    out: Folder = None,
    overrides: Overrides = None,
) -> None:
    """Choose settings on an earlier period, and test the choice on a later one."""
    from tidecast.workflows.experiments.grid import parse_grid
    from tidecast.workflows.experiments.sweep import sweep

    folder = out or new_folder()
    with plain_errors():
        swept = sweep(
            config, parse_grid(over or ()), folder, overrides or (), draws=draws, seed=seed, split=split, by=by
        )
    if swept.resumed:
        echo(f"Resumed: {swept.resumed:,} variants were done already.")
    show(swept, folder)


def audit(
    config: ConfigFile = CONFIG,
    cuts: Annotated[int, typer.Option(help="At how many dates to change the future.")] = 4,
    out: Folder = None,
    overrides: Overrides = None,
) -> None:
    """Look for leaks from the future. Exits with status 1 if it finds one."""
    from tidecast.workflows.experiments.audit import audit

    folder = out or new_folder()
    with plain_errors():
        found = audit(config, folder, overrides or (), cuts=cuts)
    show(found, folder)
    raise typer.Exit(0 if found.passed else 1)


def show(dossier: "Dossier", folder: Path) -> None:
    dossier.show(terminal())
    point_to_report(folder)
