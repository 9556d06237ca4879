"""The `tidecast` command. It imports late, so that help comes at once."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tidecast.errors import TidecastError

app = typer.Typer(
    help="Find out whether a forecast makes money.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (TidecastError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


@app.command()
def backtest(
    config: Annotated[Path, typer.Argument(help="The settings, in TOML.")] = Path("config.toml"),
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run; by default, one in runs/.")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting. Repeat for more."),
    ] = None,
) -> None:
    """Train, trade and report."""
    from rich.console import Console

    from tidecast.analysis.terminal import print_summary
    from tidecast.workflows.backtest import backtest

    # The suffix keeps apart runs that start in the same second.
    folder = out or Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    with plain_errors():
        result = backtest(config, folder, overrides or ())
    console = Console(markup=False, highlight=False, emoji=False)
    print_summary(result.evaluation, console)
    if result.fits_trained or result.fits_cached:
        console.print(f"Fits: {result.fits_trained} trained, {result.fits_cached} from the cache.")
    console.print(f"Report: {folder / 'report.html'}", soft_wrap=True)


@app.command()
def init(
    template: Annotated[str, typer.Argument(help="nasdaq (real bars) or simulated (many stocks).")] = "nasdaq",
) -> None:
    """Write a config.toml to start from."""
    from tidecast.workflows.init import write_template

    with plain_errors():
        write_template(template, Path("config.toml"))
    typer.echo("Wrote config.toml. Run it with: tidecast backtest")
