"""The command that shows how files of bars are read."""

import json
from typing import Annotated

import typer

from tidecast.cli.shared import Overrides, echo, plain_errors


def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files of bars, folders or globs.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list, with an entry for each symbol.")] = False,
    overrides: Overrides = None,
) -> None:
    """Show what is read from files of bars, and each problem with its line."""
    from tidecast.workflows.data_check import as_lines, check_data, stops_backtest

    with plain_errors():
        reports = check_data(files, overrides or ())
    echo(json.dumps(reports, indent=2) if as_json else "\n".join(as_lines(reports)))
    raise typer.Exit(int(stops_backtest(reports)))
