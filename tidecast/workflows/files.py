"""Single files that users keep or open."""

import os
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from tidecast.errors import TidecastError

FORMULA = "(?:\\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
NUMBER = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?"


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


def as_text(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    cells = column.astype("str")
    return cells.mask(cells.str.match(FORMULA) & ~cells.str.fullmatch(NUMBER), "'" + cells)
