"""Every row of the user's bars, good or bad, as arrays, with what has been found wrong."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.feeds.columns import HEADINGS, PRICES, stated_unit
from tidecast.feeds.header import KEYS, Form, simplify
from tidecast.feeds.keys import code_symbols
from tidecast.feeds.settings import Data
from tidecast.feeds.sources import expand
from tidecast.feeds.table import Finding, Table, Wording, read_form
from tidecast.feeds.times import read_moments
from tidecast.market.blocks import EXTRA
from tidecast.market.moments import in_unit
from tidecast.market.panel import is_intraday
from tidecast.market.rules import Dates, Floats, Mask
from tidecast.market.symbols import Instrument

FIGURES = [column for column in HEADINGS if column != "name"]
NO_CELLS = pd.DataFrame()

Positions = NDArray[np.intp]


@dataclass
class Rows:
    """The tables' rows, end to end. They are never moved, so a finding can point at them."""

    tables: list[Table]  # without their cells
    starts: list[int]  # of each table
    lines: NDArray[np.int32]
    instruments: list[Instrument]  # sorted by symbol
    codes: NDArray[np.int32]  # into the instruments; -1 for a bad symbol
    moments: Dates  # in seconds; NaT for a bad date
    figures: dict[str, Floats]  # only the columns that some table has
    findings: list[Finding]
    kept: Mask  # false for rows left out: padding, copies, and those not asked for
    sound: Mask  # false once something has stopped on a row, so that one fault is told once
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, column: str) -> Floats:
        return self.figures.get(column, self.absent)

    @cached_property
    def absent(self) -> Floats:
        return np.broadcast_to(np.nan, len(self.codes))

    @cached_property
    def not_positive(self) -> list[str]:
        """The columns of prices that were read with any at or below zero."""
        return [column for column in PRICES if column in self.figures and (self[column] <= 0).any()]

    @cached_property
    def suspended(self) -> Mask:
        marked = np.zeros(len(self.codes), bool)
        if "suspended" in self.figures or "trade_status" in self.figures:
            marked = (self["suspended"] > 0) | (self["trade_status"] == 0)
        return marked

    @cached_property
    def sorted_by(self) -> Literal["time", "symbol"] | None:
        """If they are in order of that and then the other, with none twice. Most files are, and need less work."""
        seconds, codes = self.moments.view(np.int64), self.codes
        later, higher = seconds[1:] > seconds[:-1], codes[1:] > codes[:-1]
        if (higher | (later & (codes[1:] == codes[:-1]))).all():
            return "symbol"
        return "time" if (later | (higher & (seconds[1:] == seconds[:-1]))).all() else None

    @cached_property
    def is_grid(self) -> bool:
        """Whether each time in turn has a row for each symbol in turn, all of them readable."""
        width, seconds = len(self.instruments), self.moments.view(np.int64)
        if not len(seconds) or self.codes.min() < 0 or self.sorted_by != ("time" if width > 1 else "symbol"):
            return False
        return np.array_equal(seconds[::width], seconds[width - 1 :: width])

    @cached_property
    def order(self) -> Positions:
        """All rows, by symbol and then time."""
        if self.sorted_by == "symbol":
            return np.arange(len(self.codes))
        narrow = self.codes.astype(np.int16) if len(self.instruments) < 2**15 else self.codes  # sorts by radix
        order = np.argsort(narrow, kind="stable")
        if self.sorted_by is None:
            codes, seconds = narrow[order], self.moments.view(np.int64)[order]
            if ((seconds[1:] < seconds[:-1]) & (codes[1:] == codes[:-1])).any():
                keys = (codes.astype(np.int64) << 35) + np.maximum(seconds, -(2**34))
                order = order[np.argsort(keys, kind="stable")]
        return order

    def by_symbol(self, where: Mask) -> list[Positions]:
        """For each instrument, those of its rows, in order of time."""
        if (all_rows := where.all()) and self.is_grid:
            return [np.arange(code, len(where), len(self.instruments)) for code in range(len(self.instruments))]
        order = self.order if all_rows else self.order[where[self.order]]
        edges = [bisect_left(order, code, key=self.codes.item) for code in range(len(self.instruments) + 1)]
        return [order[start:stop] for start, stop in pairwise(edges)]

    def table_of(self, row: int) -> Table:
        return self.tables[bisect_right(self.starts, row) - 1]

    def place(self, row: int) -> str:
        return self.table_of(row).place(int(self.lines[row]))

    def symbol(self, row: int) -> str:
        return self.instruments[int(self.codes[row])].symbol

    def when(self, row: int) -> str:
        return str(self.moments[row]).removesuffix("T00:00:00").replace("T", " ")

    def flag(self, kind: str, where: Any, wording: Wording, stops: bool = True) -> None:
        """`where` is a mask, or positions."""
        rows = np.flatnonzero(where) if np.asarray(where).dtype == bool else np.asarray(where, np.intp)
        rows = rows[self.kept[rows] & self.sound[rows]]
        if len(rows):
            self.findings.append(Finding(kind, rows, wording, stops))
            self.sound[rows] = not stops


def read_rows(data: Data) -> Rows:
    # One of the user's own columns may be one that is read anyway.
    ours = {spelling: column for column in FIGURES for spelling in HEADINGS[column]}
    extras = {EXTRA + name: ours.get(simplify(name), EXTRA + name) for name in data.columns or []}
    own = {column: [column.removeprefix(EXTRA)] for column in extras.values() if column not in HEADINGS}
    form = Form({**KEYS, **own, **HEADINGS}, "date", ["close", "adj_close"], data, [*FIGURES, *own])
    tables, parts = zip(*(read_part(source, name, form, data) for source, name in expand(data.bars)), strict=True)

    known = {instrument.symbol: instrument for table in tables for instrument in table.instruments}
    places = {symbol: place for place, symbol in enumerate(sorted(known))}
    for table, part in zip(tables, parts, strict=True):
        if (coded := [places[i.symbol] for i in table.instruments]) != list(range(len(coded))):
            part["code"] = np.array([*coded, -1], np.int32)[part["code"]]
    sizes = [len(part["code"]) for part in parts]
    starts = list(accumulate(sizes[:-1], initial=0))

    def joined(column: str) -> Any:
        pieces = [
            part.pop(column) if column in part else np.full(n, np.nan) for part, n in zip(parts, sizes, strict=True)
        ]
        return np.concatenate(pieces) if len(pieces) > 1 else pieces[0]

    lines, codes, moments = joined("line"), joined("code"), joined("moment")
    figures = {column: joined(column) for column in dict.fromkeys(column for part in parts for column in part)}
    figures |= {name: figures.get(column, np.full(len(lines), np.nan)) for name, column in extras.items()}
    findings = [shifted(f, start) for table, start in zip(tables, starts, strict=True) for f in table.findings or []]
    sound = np.ones(len(lines), bool)
    for finding in findings:
        sound[finding.rows] = False
    instruments, kept = [known[symbol] for symbol in places], (codes >= 0) & ~np.isnat(moments)
    return Rows(list(tables), starts, lines, instruments, codes, moments, figures, findings, kept, sound)


def read_part(source: Any, name: str, form: Form, data: Data) -> tuple[Table, dict[str, Any]]:
    table = read_form(source, form, [])
    codes, instruments = code_symbols(table, data.market, name)
    moments = read_moments(table, instruments[0].market if instruments else "plain", symbols=codes)
    part = {column: table.numbers(column) for column in form.figures if column in table.rows}
    if "close" not in part:
        part["close"] = part.pop("adj_close")
    # Only for A-shares is prev_close the exchange's reference price, and not merely the close before.
    told_otherwise = data.actions is not None or not {"pre_close", "adj_close"}.isdisjoint(part)
    if "prev_close" in part and not told_otherwise and all(instrument.market == "cn" for instrument in instruments):
        part["pre_close"] = part["prev_close"]
        columns = {place: ours.replace("prev_close", "pre_close") for place, ours in table.header.columns.items()}
        table = replace(table, header=replace(table.header, columns=columns))
    written = table.header.written
    for column in {"amount"} if data.volume_unit else {"amount", "volume"}:
        if column in part and (unit := stated_unit(written[column])) != 1:
            part[column], table.facts[f"{column}_unit"] = part[column] * unit, unit
    table.facts["intraday"] = is_intraday(moments)
    seconds = moments.astype("datetime64[s]") if table.findings else in_unit(moments, "s")  # a bad date is NaT
    keys = {"line": table.rows.index.to_numpy(np.int32), "code": codes, "moment": seconds}
    return replace(table, rows=NO_CELLS, instruments=instruments), part | keys


def shifted(finding: Finding, start: int) -> Finding:
    return replace(finding, rows=finding.rows + start, wording=lambda row: finding.say(row - start))
