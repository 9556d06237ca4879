"""Single files that users keep or open."""

import os
from collections.abc import Callable
from pathlib import Path

from tidecast.errors import TidecastError


def check_absent(out: Path) -> None:
    if out.exists():
        raise TidecastError(f"{out} already exists, and is never overwritten. Choose another name with --out.")


def write_whole(out: Path, write: Callable[[Path], object]) -> None:
    """All of it, or nothing."""
    out.parent.mkdir(parents=True, exist_ok=True)
    draft = out.with_name(f".{out.name}.{os.getpid()}.tmp")
    try:
        write(draft)
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


def write_new(out: Path, write: Callable[[Path], object]) -> None:
    check_absent(out)
    write_whole(out, write)
