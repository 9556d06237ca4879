"""What the commands have in common."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidecast.errors import TidecastError

if TYPE_CHECKING:
    from rich.console import Console

ConfigFile = Annotated[Path, typer.Argument(help="The settings, in TOML.")]
Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder for the run; by default, one in runs/.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting. Repeat for more.")
]
CONFIG = Path("config.toml")
LATE = 75  # the usual exit code for "try again later"
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def echo(text: str, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (TidecastError, OSError) as error:
        echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None


def new_folder() -> Path:
    """The suffix keeps apart runs that start in the same second."""
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")


def terminal() -> "Console":
    """On which users' text stays text."""
    from rich.console import Console

    class Plain(Console):
        def render_str(self, text: str, **options: Any) -> Any:
            return super().render_str(printable(text), **options)

    return Plain(markup=False, highlight=False, emoji=False)


def point_to_report(folder: Path) -> None:
    terminal().print(f"Report: {folder / 'report.html'}", soft_wrap=True)
