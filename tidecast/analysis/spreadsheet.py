"""CSV in which users' text stays text."""

import csv
import io
import re

import pandas as pd

FORMULA = re.compile("\\s*[-=+@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
NUMBER = re.compile(r"[+-]?[\d.,]+(?:[eE][+-]?\d+)?%?")


def as_csv(table: pd.DataFrame, float_format: str = "%r") -> bytes:
    """With CRLF, a cell that holds either character is quoted. Excel needs the mark to read beyond ASCII."""

    def spelled(cell: object) -> str:
        if cell is None or cell is pd.NA or cell != cell:
            return ""
        return float_format % cell if type(cell) is float else as_text(str(cell))

    dated = table.select_dtypes(["datetime", "datetimetz"]).columns  # which pandas spells without a needless time
    rows = (table.astype(dict.fromkeys(dated, "str")) if len(dated) else table).to_numpy(object).tolist()
    csv.writer(page := io.StringIO()).writerows(map(spelled, row) for row in [table.columns, *rows])
    text = page.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if FORMULA.match(cell) and not NUMBER.fullmatch(cell) else cell
