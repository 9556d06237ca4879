"""A user's table, from text, Excel, Parquet or a DataFrame, whose errors name the line."""

import csv
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow
from numpy.typing import NDArray

from tidecast.errors import TidecastError
from tidecast.feeds.cells import from_file, from_frame
from tidecast.feeds.header import KEYS, Form, Header, Headings
from tidecast.feeds.numerals import BLANKS, decimal_mark, parse_numbers, tidy
from tidecast.feeds.settings import Format
from tidecast.market.rules import Floats
from tidecast.market.symbols import Instrument

TEXT = [*KEYS, "name", "listed", "delisted", "start", "end", "paid"]  # never read as numbers

Wording = str | Callable[[int], str]  # of a problem, or of the problem in the row at a position


@dataclass(frozen=True)
class Finding:
    """One kind of problem, and the positions of the rows that have it."""

    kind: str
    rows: NDArray[np.intp]
    wording: Wording
    stops: bool = True  # a backtest

    def say(self, row: int) -> str:
        return self.wording if isinstance(self.wording, str) else self.wording(row)


@dataclass(frozen=True)
class Table:
    name: str
    rows: pd.DataFrame  # under our column names, and indexed by line or row number
    unit: str = "row"
    may_have_decimal_commas: bool = False
    instruments: Sequence[Instrument] = ()  # once the symbols have been read
    header: Header = field(default_factory=lambda: Header([], {}))
    format: Format = field(default_factory=Format)
    facts: dict[str, Any] = field(default_factory=dict)  # how it was read
    findings: list[Finding] | None = None  # if bad cells are to be gathered, and not raised

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def fail_at(self, line: int, problem: str) -> NoReturn:
        raise TidecastError(f"{self.place(line)}: {problem}")

    def fail(self, where: Any, problem: str) -> NoReturn:
        """Names the first row at which the mask `where` is true."""
        self.fail_at(self.rows.index[np.argmax(where)], problem)

    def flag(self, kind: str, where: Any, wording: Wording) -> None:
        """Gathers the rows at which the mask `where` is true, or fails on the first."""
        if where.any():
            finding = Finding(kind, np.flatnonzero(where), wording)
            if self.findings is None:
                self.fail(where, finding.say(finding.rows[0]))
            self.findings.append(finding)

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
        numbers: Floats = np.asarray(cells) if cells.dtype == float else self.convert(cells)
        if (infinite := np.isinf(numbers)).any():
            self.flag("bad-cell", infinite, f"{column} is infinite. Correct it, or leave the cell empty.")
            return np.where(infinite, np.nan, numbers)
        return numbers

    def convert(self, cells: pd.Series) -> Any:
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(float, na_value=np.nan)
        if not self.may_have_decimal_commas or self.decimal_mark_overall == ".":
            with suppress(pyarrow.ArrowException):
                text = cells.astype("str")
                return np.asarray(pyarrow.array(text.mask(text.isin(BLANKS))).cast("float64"))
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        text = tidy(pd.Series(distinct))
        commas = text.str.contains(",").to_numpy()
        mark = self.format.decimal or (
            (self.may_have_decimal_commas or commas.any()) and (decimal_mark(text) or self.decimal_mark_overall)
        )
        if self.may_have_decimal_commas and not mark:
            cure = "Write 1234.56 instead, or set data.decimal."
            self.flag("bad-cell", commas[codes], lambda row: f"the comma in {cells.iloc[row]} is ambiguous. {cure}")
        numbers, bad = parse_numbers(text, mark == ",")
        cure = "Write a plain number, such as 1234.56."
        self.flag("bad-cell", bad[codes], lambda row: f"{cells.name} is {str(cells.iloc[row])[:60]!r}. {cure}")
        return numbers[codes]

    @cached_property
    def decimal_mark_overall(self) -> str | None:
        sample = self.rows.drop(columns=TEXT, errors="ignore").iloc[:: len(self.rows) // 5000 + 1]
        return self.format.decimal or decimal_mark(tidy(pd.Series(sample.to_numpy(object).ravel())))


def read_table(source: Path | pd.DataFrame, headings: Headings, needed: Sequence[str], key: str = "date") -> Table:
    """Keeps the date, the symbol and the columns in `headings`. It must have `key`, and one of `needed`."""
    return read_form(source, Form({**KEYS, **headings}, key, needed))


def read_form(source: Path | pd.DataFrame, form: Form, findings: list[Finding] | None = None) -> Table:
    try:
        cells = (
            from_frame("the DataFrame", source, form) if isinstance(source, pd.DataFrame) else from_file(source, form)
        )
    except (OSError, pyarrow.ArrowException, csv.Error) as error:
        raise TidecastError(f"{source} cannot be read as CSV, Excel or Parquet: {str(error).strip()}") from error
    separator = cells.facts.get("separator")
    commas = separator not in (",", None) or form.format.decimal == ","
    unit = "line" if separator else "row"
    table = Table(cells.name, cells.rows, unit, commas, (), cells.header, form.format, cells.facts, findings)
    table.flag("bad-cell", cells.surplus, "more cells than the header has. Quote any number that has a comma.")
    return table
