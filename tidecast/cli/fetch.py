"""The command that downloads prices."""

from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.shared import CONFIG, LATE, Overrides, plain_errors, terminal
from tidecast.errors import TidecastError


def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CONFIG | SYMBOL...]", help="A config, by default config.toml; or with --source, symbols."
        ),
    ] = None,
    source: Annotated[str | None, typer.Option(metavar="VENDOR", help="baostock, akshare or yfinance.")] = None,
    symbols: Annotated[str | None, typer.Option(metavar="A,B", help="Symbols, with commas between them.")] = None,
    start: Annotated[str | None, typer.Option(metavar="DAY", help="By default, 2010-01-01.")] = None,
    end: Annotated[str | None, typer.Option(metavar="DAY", help="By default, the last bar that has ended.")] = None,
    frequency: Annotated[str | None, typer.Option(metavar="LENGTH", help="1d, 1m, 5m, 15m, 30m or 60m.")] = None,
    store: Annotated[str | None, typer.Option(metavar="DIR", help="The folder of downloads.")] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Ask for all the history again, to find revisions.")] = False,
    overrides: Overrides = None,
) -> None:
    """Download prices into the local store, or bring it up to date."""
    from tidecast.workflows.fetch import fetch

    names, console = names or [], terminal()
    with plain_errors():
        config = Path(names.pop(0)) if names and names[0].lower().endswith(".toml") else None if source else CONFIG
        if names and not source:
            raise TidecastError(f"{names[0]} is not a .toml config. With symbols, name a vendor too: --source yfinance")
        listed = ",".join(filter(None, [*names, symbols]))
        given = {
            "source": source,
            "symbols": listed,
            "start": start,
            "end": end,
            "store": store,
            "frequency": frequency,
        }
        result, spans, folder = fetch(config, given, overrides or (), afresh)
    console.print(spans.rename_axis(None).to_string(), soft_wrap=True)
    for note in result.notes:
        console.print(note)
    console.print(f"Store: {folder}", soft_wrap=True)
    if result.failed or result.late:
        raise typer.Exit(1 if result.failed else LATE)
