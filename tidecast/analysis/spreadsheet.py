"""CSV in which users' text stays text."""

import pandas as pd

FORMULA = "(?:\\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
NUMBER = r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?"


def as_csv(table: pd.DataFrame, float_format: str | None = None) -> bytes:
    """With CRLF, a cell that holds either character is quoted. Excel needs the mark to read beyond ASCII."""
    columns = [cells if pd.api.types.is_numeric_dtype(cells) else as_text(cells) for _, cells in table.items()]
    safe = pd.concat(columns, axis=1).set_axis(as_text(pd.Series(table.columns)), axis=1)
    text: str = safe.to_csv(index=False, lineterminator="\r\n", float_format=float_format)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def as_text(column: pd.Series) -> pd.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    cells = column.astype("str")
    return cells.mask(cells.str.match(FORMULA) & ~cells.str.fullmatch(NUMBER), "'" + cells)
