"""A user's table, from CSV, Parquet or a DataFrame, whose errors name the line."""

import csv
import io
import re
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
from tidecast.market.rules import Floats

Headings = Mapping[str, Sequence[str]]  # our name for a column, and its spellings from best to worst

MAX_BYTES = 2 * 1024**3
MAX_TITLE_LINES = 50
KEYS: Headings = {
    "date": ["date", "tradedate", "datetime", "timestamp", "day", "time", "日期", "交易日期", "时间"],
    "symbol": ["symbol", "ticker", "tscode", "code", "instrument", "stock", "股票代码", "证券代码", "代码"],
}
BLANKS = ["", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"]
MULTIPLES = {"k$": "e3", "m$": "e6", "b$": "e9", "万$": "e4", "亿$": "e8"}
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Table:
    name: str
    rows: pd.DataFrame  # under our column names, and indexed by line or row number
    unit: str = "row"
    may_have_decimal_commas: bool = False

    def fail(self, where: Any, problem: str) -> NoReturn:
        """Names the first row at which the mask `where` is true."""
        raise TidecastError(f"{self.name}, {self.unit} {self.rows.index[np.argmax(where)]}: {problem}")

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
        return decimal_mark(self.rows.drop(columns=list(KEYS), errors="ignore").astype("str").stack())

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


def read_table(source: Path | pd.DataFrame, headings: Headings, needed: str) -> Table:
    """Keeps the date, the symbol and the columns in `headings`, of which `needed` must be there."""
    headings = {**KEYS, **headings}
    if isinstance(source, pd.DataFrame):
        return from_frame("the DataFrame", source, headings, needed)
    try:
        if source.stat().st_size > MAX_BYTES:
            raise TidecastError(f"{source} is over 2 GiB. Split it by symbol, or save it as Parquet.")
        if source.suffix.lower() in (".parquet", ".pq"):
            return from_frame(str(source), pd.read_parquet(source), headings, needed)
        return from_text(str(source), source.read_bytes(), headings, needed)
    except (OSError, pyarrow.ArrowException, pd.errors.ParserError, csv.Error) as error:
        raise TidecastError(f"{source} cannot be read as CSV or Parquet: {str(error).strip()}") from error


def from_frame(name: str, frame: pd.DataFrame, headings: Headings, needed: str) -> Table:
    if isinstance(frame.index, pd.DatetimeIndex) and "date" not in locate(list(frame.columns), headings).values():
        frame = frame.rename_axis("date")
    frame = frame.reset_index(allow_duplicates=True)
    columns = locate(list(frame.columns), headings)
    check_header(name, list(frame.columns), headings, needed)
    rows = frame.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
    return Table(name, rows.set_axis(pd.RangeIndex(1, len(rows) + 1)).dropna(how="all"))


def from_text(name: str, data: bytes, headings: Headings, needed: str) -> Table:
    decoded = from_bytes(data, cp_isolation=["utf_8", "gb18030", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None or "\0" in str(decoded):
        raise TidecastError(f"{name} is not a text file. Save it as CSV or Parquet.")
    # Not StringIO, which takes four bytes a character.
    text = io.TextIOWrapper(io.BytesIO(data), decoded.encoding)
    line, separator, header = find_header(name, text, headings)
    check_header(f"{name}, line {line}", header, headings, needed)
    columns = locate(header, headings)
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
        dtype={place: str for place, ours in columns.items() if ours in KEYS or separator != ","},
        keep_default_na=False,  # NA is a ticker
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    rows = rows.set_axis(rows.index + line + 1).rename(columns=columns)
    # Empty rows, footers and repeated headers have no digit where the numbers go, nor where the date goes.
    odd = rows[~rows["date"].str.match(r"\W*\d|[A-Za-z]+\W+\d|[A-Za-z]+,? [A-Za-z]+\.? \d")]
    rows = rows.drop(odd.index[~odd[needed].astype("str").str.match(r"\W*\d")])
    table = Table(name, rows.drop(columns=spare), "line", may_have_decimal_commas=separator != ",")
    if rows[spare].notna().any():
        table.fail(rows[spare].notna(), "more cells than the header has. Quote any number that has a comma.")
    return table


def find_header(name: str, text: io.TextIOWrapper, headings: Headings) -> tuple[int, str, list[str]]:
    """Reads `text` up to its header, and returns that line's number, separator and cells."""
    for line in range(1, MAX_TITLE_LINES + 1):
        content = text.readline().lstrip("\ufeff")
        for separator in ",;\t|":
            cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
            if cells and not cells[0].strip() and "date" not in locate(cells, headings).values():
                cells[0] = "date"  # as pandas writes an unnamed index
            found = locate(cells, headings).values()
            if "date" in found and len(found) > 1:
                return line, separator, cells
    raise TidecastError(f"{name} has no header. Start it with a line such as: {','.join(list(headings)[:7])}")


def simplify(heading: object) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", str(heading).lower())


def locate(header: Sequence[object], headings: Headings) -> dict[int, str]:
    """Our name for each place in the header that we know."""
    places = {simplify(heading): place for place, heading in enumerate(header)}
    found = {ours: [places[s] for s in spellings if s in places] for ours, spellings in headings.items()}
    return {matches[0]: ours for ours, matches in found.items() if matches}


def check_header(name: str, header: Sequence[object], headings: Headings, needed: str) -> None:
    columns = locate(header, headings)
    for ours in ("date", needed):
        if ours not in columns.values():
            seen = ", ".join(map(str, header[:20]))
            raise TidecastError(f"{name}: no {ours} column among {seen}. Name one of them {ours}.")
    simple = [simplify(heading) for heading in header]
    for place, ours in columns.items():
        if simple.count(simple[place]) > 1:
            raise TidecastError(f"{name}: two columns could be {ours}. Remove or rename one.")
