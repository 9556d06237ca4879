"""Figures by time and symbol, in pieces that can be stored one at a time and laid together again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tidecast.market.panel import DECLARED, Panel
from tidecast.market.rules import Dates, Floats, Rulebook
from tidecast.market.symbols import Instrument

FIGURES = ["open", "high", "low", "close", "volume", "factor", "reference"]
FLAGS = ["is_st", "has_row", "members"]
ACTION = ["shares", "cash", "taxable", "paid"]  # as in DECLARED; the last in days since 1970
EXTRA = "column "  # before the name of a user's own column


@dataclass(frozen=True)
class Block:
    dates: Dates
    symbols: list[str]
    fields: dict[str, Floats]  # (date, symbol); NaN where it has nothing to say

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, dates=self.dates[rows], fields={name: grid[rows] for name, grid in self.fields.items()})

    def field(self, name: str) -> Floats:
        return self.fields[name] if name in self.fields else np.full((len(self.dates), len(self.symbols)), np.nan)

    def under(self, symbols: list[str]) -> Self:
        if symbols == self.symbols:
            return self
        columns = pd.Index(self.symbols).get_indexer(symbols)
        fields = {name: np.where(columns < 0, np.nan, grid.take(columns, 1)) for name, grid in self.fields.items()}
        return replace(self, symbols=symbols, fields=fields)


def overlaid(blocks: Sequence[Block]) -> Block:
    """Where they overlap, a later figure covers an earlier one."""
    dates = np.unique(np.concatenate([block.dates for block in blocks]))
    symbols = sorted({symbol for block in blocks for symbol in block.symbols})
    fields: dict[str, Floats] = {}
    for block in blocks:
        rows = np.searchsorted(dates, block.dates)
        for name, grid in block.under(symbols).fields.items():
            if name in fields:
                fields[name][rows] = np.where(np.isnan(grid), fields[name][rows], grid)
            else:
                fields[name] = np.full((len(dates), len(symbols)), np.nan)
                fields[name][rows] = grid
    return Block(dates, symbols, fields)


@dataclass(frozen=True)
class Listing:
    """What a panel knows of a symbol apart from its bars."""

    instrument: Instrument
    has_ex_dates: bool
    adjusted: bool


def listings_of(panel: Panel) -> dict[str, Listing]:
    pairs = zip(panel.instruments, panel.has_ex_dates.tolist(), strict=True)
    return {i.symbol: Listing(i, has_ex_dates, i.symbol in panel.adjusted) for i, has_ex_dates in pairs}


def block_of(panel: Panel, rows: slice = slice(None)) -> Block:
    grids = {name: getattr(panel, name) for name in FIGURES + FLAGS}
    grids |= {EXTRA + name: grid for name, grid in panel.extras.items()}
    block = Block(panel.dates[rows], panel.symbols, {name: grid[rows].astype(float) for name, grid in grids.items()})
    first, stop, _ = rows.indices(len(panel.dates))
    declared = panel.declared[(panel.declared["bar"] >= first) & (panel.declared["bar"] < stop)]
    for name in ACTION if len(declared) else ():
        figures = np.where(np.isnat(declared[name]), np.nan, declared[name].astype(float)) if name == "paid" else None
        block.fields[name] = block.field(name)
        block.fields[name][declared["bar"] - first, declared["column"]] = declared[name] if figures is None else figures
    return block


def panel_of(block: Block, listings: Mapping[str, Listing], rules: Rulebook) -> Panel:
    bars, columns = np.nonzero(~np.isnan(block.field("shares")[1:]))  # an action needs the bar before it
    declared = np.zeros(len(bars), DECLARED)
    declared["bar"], declared["column"] = bars + 1, columns
    for name in ACTION if len(bars) else ():
        figures = block.field(name)[bars + 1, columns]
        declared[name] = pd.to_datetime(figures, unit="D").to_numpy("datetime64[D]") if name == "paid" else figures
    listed = [listings[symbol] for symbol in block.symbols]
    figures_by_name: dict[str, Any] = {name: block.field(name) for name in FIGURES}
    return Panel(
        dates=block.dates,
        instruments=tuple(listing.instrument for listing in listed),
        **figures_by_name,
        is_st=block.field("is_st") == 1,
        has_row=block.field("has_row") == 1,
        members=block.field("members") != 0,
        has_ex_dates=np.array([listing.has_ex_dates for listing in listed]),
        rules=rules,
        declared=declared,
        extras={name.removeprefix(EXTRA): grid for name, grid in block.fields.items() if name.startswith(EXTRA)},
        adjusted=frozenset(listing.instrument.symbol for listing in listed if listing.adjusted),
    )
