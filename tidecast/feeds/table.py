"""A user's table, from CSV, Parquet or a DataFrame, whose errors name the line."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow
from charset_normalizer import from_bytes

from tidecast.errors import TidecastError
from tidecast.feeds.header import KEYS, Form, Headings
from tidecast.market.rules import Floats
from tidecast.market.symbols import Instrument

MAX_BYTES = 2 * 1024**3
MAX_TITLE_LINES = 50
TEXT = [*KEYS, "name", "listed", "delisted", "start", "end", "paid"]  # never read as numbers
BLANKS = ["", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"]
MULTIPLES = {"%$": "e-2", "k$": "e3", "m$": "e6", "b$": "e9", "万$": "e4", "亿$": "e8"}
FLAGS = {**dict.fromkeys(["true", "yes", "y", "是"], "1"), **dict.fromkeys(["false", "no", "n", "否"], "0")}


@dataclass(frozen=True)
class Table:
    name: str
    rows: pd.DataFrame  # under our column names, and indexed by line or row number
    unit: str = "row"
    may_have_decimal_commas: bool = False
    instruments: Sequence[Instrument] = ()  # once the symbols have been read

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def fail_at(self, line: int, problem: str) -> NoReturn:
        raise TidecastError(f"{self.place(line)}: {problem}")

    def fail(self, where: Any, problem: str) -> NoReturn:
        """Names the first row at which the mask `where` is true."""
        self.fail_at(self.rows.index[np.argmax(where)], problem)

    def refuse(self, problems: Mapping[str, Any]) -> None:
        """Fails on the first problem whose mask is true anywhere."""
        for problem, where in problems.items():
            if where.any():
                self.fail(where, problem)

    def text(self, column: str) -> pd.Series:
        """Missing where a cell is blank, or the column absent."""
        cells = self.rows.get(column, pd.Series(index=self.rows.index)).astype("str").str.strip()
        return cells.mask(cells.str.lower().isin(BLANKS))

    def numbers(self, column: str) -> Floats:
        """NaN where a cell is blank, or the column absent."""
        if column not in self.rows:
            return np.full(len(self.rows), np.nan)
        cells = self.rows[column]
        values = cells if pd.api.types.is_numeric_dtype(cells) else self.parse_numbers(cells)
        numbers: Floats = values.to_numpy(float, na_value=np.nan)
        if np.isinf(numbers).any():
            self.fail(np.isinf(numbers), f"{column} is infinite. Correct it, or leave the cell empty.")
        return numbers

    def parse_numbers(self, cells: pd.Series) -> pd.Series:
        text = cells.astype("str").str.lower().str.replace("[\\s\u00a0\u202f$¥￥€£'\u2019]", "", regex=True)
        text = text.mask(text.isin(BLANKS)).replace(FLAGS).str.replace("\u2212", "-")
        text = text.replace(MULTIPLES, regex=True)
        if self.has_decimal_commas(text):
            well_formed = r"[+-]?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?"
            plain = text.str.replace(".", "").str.replace(",", ".")
        else:
            well_formed = r"[+-]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?(e[+-]?\d+)?"
            plain = text.str.replace(",", "")
        bad = text.notna() & ~(text.str.fullmatch(well_formed) & text.str.match(r"[+-]?[.,]?\d"))
        if bad.any():
            self.fail(bad, f"{cells.name} is {cells[bad].iloc[0]!r}. Write a plain number, such as 1234.56.")
        return plain.astype("float64[pyarrow]")

    @cached_property
    def decimal_mark_overall(self) -> str | None:
        return decimal_mark(self.rows.drop(columns=TEXT, errors="ignore").astype("str").stack())

    def has_decimal_commas(self, text: pd.Series) -> bool:
        """1,5 and 0,125 settle it; 1,500 does not, and the other columns are asked."""
        if not self.may_have_decimal_commas and not text.str.contains(",").any():
            return False
        mark = decimal_mark(text) or self.decimal_mark_overall
        if mark:
            return mark == ","
        unsure = text.str.contains(",")
        if self.may_have_decimal_commas and unsure.any():
            self.fail(unsure, f"the comma in {text[unsure].iloc[0]} is ambiguous. Write 1234.56 instead.")
        return False


def decimal_mark(cells: pd.Series) -> str | None:
    """The one that any cell proves. A point outweighs a comma."""
    if cells.str.contains(r"\.(?:\d{1,2}|\d{4,})(?:e|$)|^-?(?:0|\d{4,})\.\d|,\d{3}[.,]\d").any():
        return "."
    if cells.str.contains(r",(?:\d{1,2}|\d{4,})(?:e|$)|^-?(?:0|\d{4,}),\d|\.\d{3}[.,]\d").any():
        return ","
    return None


def read_table(source: Path | pd.DataFrame, headings: Headings, needed: Sequence[str], key: str = "date") -> Table:
    """Keeps the date, the symbol and the columns in `headings`. It must have `key`, and one of `needed`."""
    form = Form({**KEYS, **headings}, key, needed)
    if isinstance(source, pd.DataFrame):
        return from_frame("the DataFrame", source, form)
    try:
        if source.stat().st_size > MAX_BYTES:
            raise TidecastError(f"{source} is over 2 GiB. Split it by symbol, or save it as Parquet.")
        if source.suffix.lower() in (".parquet", ".pq"):
            return from_frame(str(source), pd.read_parquet(source), form)
        return from_text(str(source), source.read_bytes(), form)
    except (OSError, pyarrow.ArrowException, pd.errors.ParserError, csv.Error) as error:
        raise TidecastError(f"{source} cannot be read as CSV or Parquet: {str(error).strip()}") from error


def from_frame(name: str, frame: pd.DataFrame, form: Form) -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and "date" not in form.locate(list(frame.columns)).values():
        frame = frame.rename_axis("date")
    frame = frame.reset_index(allow_duplicates=True)
    columns = form.locate(list(frame.columns))
    form.check(name, list(frame.columns))
    rows = frame.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
    return Table(name, rows.set_axis(pd.RangeIndex(1, len(rows) + 1)).dropna(how="all"))


def from_text(name: str, data: bytes, form: Form) -> Table:
    decoded = from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise TidecastError(f"{name} is not a text file. Save it as CSV or Parquet.")
    # Not StringIO, which takes four bytes a character.
    text = io.TextIOWrapper(io.BytesIO(data), decoded.encoding)
    line, separator, header = find_header(name, text, form)
    form.check(f"{name}, line {line}", header)
    columns = form.locate(header)
    # A row of numbers sets the width. The spare column shows a row that an unquoted comma has shifted.
    spare = len(header)
    body = io.BytesIO((separator.join("0" * (spare + 1)) + "\n" + text.read()).encode())
    rows = pd.read_csv(
        body,
        sep=separator,
        header=0,
        names=range(spare + 1),
        usecols=[*columns, spare],
        index_col=False,
        dtype={place: str for place, ours in columns.items() if ours in TEXT or separator != ","},
        keep_default_na=False,  # NA is a ticker
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    rows = rows.set_axis(rows.index + line + 1).rename(columns=columns)
    rows = rows[~is_filler(rows, dict(zip(columns.values(), (header[place] for place in columns), strict=True)), form)]
    table = Table(name, rows.drop(columns=spare), "line", may_have_decimal_commas=separator != ",")
    if rows[spare].notna().any():
        table.fail(rows[spare].notna(), "more cells than the header has. Quote any number that has a comma.")
    return table


def is_filler(rows: pd.DataFrame, header: dict[str, str], form: Form) -> pd.Series:
    """Empty rows, footers and repeated headers."""
    key, others = rows[form.key], [column for column in form.needed if column in rows]
    if form.key == "symbol":
        first = rows[next(iter(rows))].astype("str").str.strip()
        prose = first.isna() | first.str.contains(r"[\s:\uff1a]")
        return (key == header["symbol"]) | (prose & rows.iloc[:, 1:].isna().all(axis=1))
    # They have no digit where the date goes, nor where the numbers go.
    odd = ~key.str.match(r"\W*\d|[A-Za-z]+\W+\d|[A-Za-z]+,? [A-Za-z]+\.? \d")
    for column in others:
        odd[odd] = ~rows.loc[odd, column].astype("str").str.match(r"\W*\d").to_numpy()
    return odd


def find_header(name: str, text: io.TextIOWrapper, form: Form) -> tuple[int, str, list[str]]:
    """Reads `text` up to its header, and returns that line's number, separator and cells."""
    for line in range(1, MAX_TITLE_LINES + 1):
        content = text.readline().lstrip("\ufeff")
        for separator in ",;\t|":
            cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
            if cells and not cells[0].strip() and form.key not in form.locate(cells).values():
                cells[0] = form.key  # as pandas writes an unnamed index
            found = form.locate(cells).values()
            if form.key in found and len(found) > 1:
                return line, separator, cells
    raise TidecastError(f"{name} has no header. Start it with a line such as: {form.example}")
