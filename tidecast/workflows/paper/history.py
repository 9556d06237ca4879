"""The bars that an account has taken: all in its journal, and at hand those that the next step needs."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from itertools import compress

import numpy as np
from pydantic import TypeAdapter

from tidecast.engine.journal.store import Journal
from tidecast.errors import TidecastError
from tidecast.feeds.factors import with_references
from tidecast.feeds.streams.messages import Bar
from tidecast.market.blocks import ACTION, EXTRA, FIGURES, Block, Listing, block_of, listings_of, overlaid, panel_of
from tidecast.market.panel import RECENT_BARS, Panel, carry_forward
from tidecast.market.rules import Floats, Rulebook

LISTINGS = TypeAdapter(dict[str, Listing])
FOR_THE_EXCHANGE = 2 * RECENT_BARS + 5  # its test of stale opens looks back twice


def stored_bars(journal: Journal) -> Block:
    block = journal.block("bars")
    if block is None:
        raise TidecastError(f"The account in {journal.folder} has taken no step yet. Run `tidecast paper step`.")
    return block


def stored_panel(journal: Journal, rules: Rulebook) -> Panel:
    return panel_of(stored_bars(journal), LISTINGS.validate_python(journal.fact("listings")), rules)


def latest(grid: Floats) -> Floats:
    return np.asarray(carry_forward(grid)[-1]) if len(grid) else np.full(grid.shape[1], np.nan)


class History:
    """`depth` is how many of each symbol's traded bars to keep at hand; None for all."""

    def __init__(self, journal: Journal, rules: Rulebook, depth: int | None) -> None:
        self.journal, self.rules, self.depth = journal, rules, depth and max(depth, FOR_THE_EXCHANGE)
        self.listings = LISTINGS.validate_python(journal.fact("listings") or {})
        self.followed: set[str] = set()
        self.block = Block(np.zeros(0, "datetime64[D]"), [], {})
        if block := journal.block("bars"):
            self.take_whole(block)

    @property
    def last(self) -> datetime | None:
        return self.block.dates[-1].astype("datetime64[s]").item() if len(self.block.dates) else None

    def take_whole(self, block: Block) -> None:
        whole = panel_of(block, self.listings, self.rules)
        self.pace = {"days_a_year": whole.days_a_year, "bars_a_year": whole.bars_a_year}
        self.keep(block)

    def keep(self, block: Block) -> None:
        self.block, self.panel = block, panel_of(block, self.listings, self.rules)
        vars(self.panel).update(self.pace)  # which hangs on the first bars

    def whole(self) -> Panel:
        return stored_panel(self.journal, self.rules) if self.depth else self.panel

    def adopt(self, source: Panel, before: datetime | None = None) -> None:
        """Takes the source's facts, and the past of any new symbol or column. A new account takes all `before`."""
        last = self.last
        if last and (source.market, source.intraday) != (self.panel.market, self.panel.intraday):
            raise TidecastError("These bars are of another market or length than the account's. Start a new account.")
        self.listings, self.followed = self.listings | listings_of(source), set(source.symbols)
        self.journal.state("listings", LISTINGS.dump_python(self.listings, mode="json"))
        stop = int(np.searchsorted(source.dates, np.datetime64(last or before), "right" if last else "left"))
        begun = list(compress(source.symbols, np.asarray(source.traded[:stop].any(axis=0))))
        symbols = sorted({*begun} - {*self.block.symbols})
        columns = [EXTRA + name for name in source.extras if last and EXTRA + name not in self.block.fields]
        if symbols or columns:
            past = block_of(source, slice(stop))
            past = past[np.isin(past.dates, self.whole().dates)] if last else past
            if columns:
                self.journal.add_block("bars", replace(past, fields={c: past.fields[c] for c in columns}).under(begun))
            if symbols:
                self.journal.add_block("bars", past.under(symbols))
            del past  # which is as large as what is read back
            self.take_whole(stored_bars(self.journal))
        elif last:
            self.keep(self.block)
        else:
            self.block = block_of(source, slice(0)).under([])

    def note(self, block: Block) -> None:
        """More columns for bars that it has."""
        self.journal.add_block("bars", block)
        self.block = overlaid([self.block, block[np.isin(block.dates, self.block.dates)]])
        self.panel.extras.update({name.removeprefix(EXTRA): self.block.fields[name] for name in block.fields})

    def extend(self, time: datetime, bars: Mapping[str, Bar]) -> None:
        symbols = sorted({*self.block.symbols, *(symbol for symbol, bar in bars.items() if self.has_traded(bar))})
        past = self.trimmed().under(symbols)
        row = self.as_row(time, [bars.get(symbol) for symbol in symbols], past)
        (self.keep if self.last else self.take_whole)(overlaid([past, row]))
        if np.isnan(self.panel.reference[-1, self.panel.traded[-1]]).any():
            self.panel.reference[-1] = row.fields["reference"][0] = with_references(self.panel).reference[-1]
        self.journal.add_block("bars", row)

    def trimmed(self) -> Block:
        """A symbol that is suspended keeps the bars on which it last traded."""
        if not (self.depth and self.last):
            return self.block
        traded = self.panel.traded
        needed = np.asarray((traded & (np.cumsum(traded[::-1], axis=0)[::-1] <= self.depth)).any(axis=1))
        needed[-self.depth :] = needed[np.flatnonzero(self.panel.ends_day)[-2:]] = True
        return self.block[needed]

    def has_traded(self, bar: Bar) -> bool:
        needs_volume = self.listings[bar.symbol].instrument.board not in ("index", "plain")
        return bar.close is not None and not (bar.suspended or (needs_volume and bar.volume == 0))

    def as_row(self, time: datetime, bars: list[Bar | None], past: Block) -> Block:
        def column(name: str, within: list[object] | None = None) -> Floats:
            return np.array([getattr(each, name, None) for each in within or bars], float)

        date, traded = (
            np.array([time], past.dates.dtype),
            np.array([bool(bar and self.has_traded(bar)) for bar in bars]),
        )
        fields = {name: np.where(traded, column(name), np.nan) for name in FIGURES[:5]}
        fields["volume"][fields["volume"] == 0] = np.nan
        fields |= {"is_st": column("is_st"), "has_row": 1 - column("absent"), "members": column("member")}

        # Within a day, and for an index, a reference price tells of no ex-date.
        is_stock = np.array([self.listings[symbol].instrument.board != "index" for symbol in past.symbols])
        earlier = past.dates.astype("datetime64[D]") < date[0].astype("datetime64[D]")
        tells = traded & is_stock & np.isnan(past.field("close")[~earlier]).all(axis=0)
        stated, reference = column("ex_ratio"), column("pre_close")
        fields["reference"] = np.where(tells | ~np.isnan(stated), reference, np.nan)
        ratios = np.where(np.isnan(stated), latest(past.field("close")) / fields["reference"], stated)
        ours, theirs = latest(past.field("factor")) * np.where(np.abs(ratios - 1) > 1e-6, ratios, 1), column("factor")
        # The publisher's own factor where it agrees, so that features equal a backtest's to the last bit.
        ours = np.where(np.isnan(ours) & traded, np.nan_to_num(theirs, nan=1), ours)
        fields["factor"] = np.where(np.abs(theirs / ours - 1) < 1e-12, theirs, ours)

        if any(actions := [bar and bar.action for bar in bars]):
            fields |= {name: column(name, list(actions)) for name in ACTION[:3]}
            paid = np.array([action and action.paid for action in actions], "datetime64[D]")
            fields["paid"] = np.where(np.isnat(paid), np.nan, paid.astype(float))
        for name in {
            name for bar in bars if bar and bar.columns for name in bar.columns if EXTRA + name in past.fields
        }:
            fields[EXTRA + name] = np.array([bar and bar.columns and bar.columns.get(name) for bar in bars], float)
        return Block(date, past.symbols, {name: fields[name][None] for name in sorted(fields)})
