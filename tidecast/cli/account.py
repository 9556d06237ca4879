"""The commands that look at a paper account, and change nothing in it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.paper import ACCOUNT, Account, until_stopped
from tidecast.cli.shared import Folder, Overrides, echo, new_folder, plain_errors, point_to_report, terminal


def status(
    account: Account = ACCOUNT, as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False
) -> None:
    """Show the equity, holdings, next orders and health."""
    from tidecast.analysis.status import print_status
    from tidecast.workflows.account.status import status

    with plain_errors():
        now = status(account)
    if as_json:
        typer.echo(json.dumps(vars(now), indent=2))
    else:
        print_status(now, terminal())


def report(account: Account = ACCOUNT, out: Folder = None) -> None:
    """Write a run folder like a backtest's, from the account's journal."""
    from tidecast.analysis.terminal import print_summary
    from tidecast.workflows.account.report import report

    folder, console = out or new_folder(), terminal()
    with plain_errors():
        result = report(account, folder)
    print_summary(result.evaluation, console)
    point_to_report(folder)


def serve(
    account: Account = ACCOUNT,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 for any that is free.")] = 8750,
) -> None:
    """Show the account on a live, read-only page, to this machine alone, until Ctrl-C."""
    with until_stopped():
        from tidecast.workflows.account.serving import serve

        serve(account, port, lambda address, _: typer.echo(f"The account is at {address} until Ctrl-C."))


def verify(
    config: Annotated[Path | None, typer.Argument(help="The settings; by default, the account's last.")] = None,
    account: Account = ACCOUNT,
    overrides: Overrides = None,
) -> None:
    """Backtest the account's span, and name the first difference and its cause. Exit with 0 if there is none."""
    from tidecast.workflows.account.verify import verify

    with plain_errors():
        found = verify(account, config, overrides or ())
    echo(str(found))
    raise typer.Exit(1 if found.cause else 0)


COMMANDS = status, report, serve, verify
