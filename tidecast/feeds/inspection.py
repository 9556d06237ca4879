"""Reads the bars and checks them, for a backtest and for `tidecast data check` alike."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from tidecast.errors import TidecastError, suggest
from tidecast.feeds import faults
from tidecast.feeds.basis import Basis, check_bases, find_basis
from tidecast.feeds.instruments import check_lifetimes, describe
from tidecast.feeds.intraday import check_lengths, within_hours
from tidecast.feeds.rows import Positions, Rows, read_rows
from tidecast.feeds.settings import Data
from tidecast.feeds.unfinished import check_last_bars
from tidecast.market.clock import newest_known
from tidecast.market.rules import SESSIONS, Mask
from tidecast.market.symbols import Market, identify


@dataclass(frozen=True)
class Inspection:
    rows: Rows
    bars: list[Positions]  # of each instrument: its rows with a close, in order, among those asked for
    asked: Mask
    bases: list[Basis]
    intraday: bool


def inspect(data: Data) -> Inspection:
    """Raises only for a file that cannot be read at all. What is wrong with a row goes into the findings."""
    rows = read_rows(data)
    if data.instruments is not None:
        known = {instrument.symbol: instrument for instrument in rows.instruments}
        rows.instruments = list(describe(data.instruments, known, data.market).values())
    intraday, dated = any(table.facts["intraday"] for table in rows.tables), rows.kept.copy()
    select(rows, data, intraday)
    asked = rows.kept.copy()
    faults.clear_placeholders(rows)
    faults.drop_repeats(rows)
    faults.check_prices(rows)

    whole = rows.by_symbol((rows.kept | (dated & ~asked)) & ~np.isnan(rows["close"]))
    bars = whole if asked.all() else [own[asked[own]] for own in whole]
    bases = [find_basis(rows, own, instrument, data) for own, instrument in zip(whole, rows.instruments, strict=True)]
    check_bases(rows, bars, bases)
    faults.check_guessed_columns(rows, bars)
    check_lengths(rows, bars)
    check_lifetimes(rows, bars)
    if all(table.facts["intraday"] for table in rows.tables):
        for market in dict.fromkeys(instrument.market for instrument in rows.instruments):
            within_hours(rows, market)
    check_last_bars(rows, whole, data)
    return Inspection(rows, bars, asked, bases, intraday)


def select(rows: Rows, data: Data, intraday: bool) -> None:
    symbols = [instrument.symbol for instrument in rows.instruments]
    if data.symbols is not None:
        try:
            wanted = [identify(name, data.market).symbol for name in data.symbols]
        except ValueError as error:
            raise TidecastError(f"data.symbols: {error}") from None
        for symbol in sorted(set(wanted) - set(symbols)):
            raise TidecastError(f"data.symbols: the bars have no {symbol}. {suggest(symbol, symbols)}")
        rows.kept &= np.isin([*symbols, ""], wanted)[rows.codes]
    if data.start:
        rows.kept &= rows.moments >= np.datetime64(data.start)
    if isinstance(data.end, datetime):
        end = data.end

        def last_known(market: Market) -> object:
            clock = end.astimezone(ZoneInfo(SESSIONS[market].zone)).replace(tzinfo=None)
            return clock if intraday else newest_known(end, market)

        lasts = np.array([*(last_known(instrument.market) for instrument in rows.instruments), None], "datetime64[s]")
        rows.kept &= rows.moments <= lasts[rows.codes]
    elif data.end:
        rows.kept &= rows.moments < np.datetime64(data.end) + 1
