"""Single files that users keep or open."""

from collections.abc import Callable
from pathlib import Path

from tidecast.errors import TidecastError
from tidecast.folders import write_whole


def check_absent(out: Path) -> None:
    if out.exists():
        raise TidecastError(f"{out} already exists, and is never overwritten. Choose another name with --out.")


def write_new(out: Path, write: Callable[[Path], object]) -> None:
    check_absent(out)
    write_whole(out, write)
