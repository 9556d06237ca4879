"""Checks users' bars, and builds the panel from them and the tables beside them."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.actions import load_actions
from tidecast.feeds.header import Headings, simplify
from tidecast.feeds.instruments import check_lifetimes, describe
from tidecast.feeds.intraday import all_intraday, within_hours
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.layout import EXTRA, fill_calendar, lay_out, with_actions, with_references
from tidecast.feeds.members import load_members
from tidecast.feeds.settings import Data
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_moments
from tidecast.market.clock import newest_known
from tidecast.market.panel import Panel, is_intraday
from tidecast.market.rules import BOARDS, SESSIONS, Rulebook
from tidecast.market.symbols import Instrument, Market, identify

HEADINGS: Headings = {
    "open": ["open", "开盘", "开盘价"],
    "high": ["high", "最高", "最高价", "高"],
    "low": ["low", "最低", "最低价", "低"],
    "close": ["close", "closelast", "收盘", "收盘价", "price"],
    "volume": ["volume", "vol", "成交量", "交易量"],
    "amount": ["amount", "成交额", "成交金额"],
    "pre_close": ["preclose", "前收盘", "前收盘价"],
    "adj_factor": ["adjfactor", "复权因子"],
    "adj_close": ["adjclose", "adjustedclose"],
    "suspended": ["suspended", "paused"],
    "trade_status": ["tradestatus"],
    "is_st": ["isst"],
}
RANGE_SLACK = 0.01  # real bars stray outside their own high and low by a tick or so


def load_bars(data: Data, rules: Rulebook | None = None) -> Panel:
    # One of the user's own columns may be one that is read anyway.
    ours = {spelling: column for column, spellings in HEADINGS.items() for spelling in spellings}
    extras = {EXTRA + name: ours.get(simplify(name), EXTRA + name) for name in data.columns or []}
    headings = {**{column: [simplify(column.removeprefix(EXTRA))] for column in extras.values()}, **HEADINGS}
    rows, tables = read_tables(data.bars, headings, ["close"], data.market, partial(read_bars, extras=extras))
    known = {instrument.symbol: instrument for table in tables for instrument in table.instruments}
    if data.instruments is not None:
        known = describe(data.instruments, known, data.market)
    rows = without_repeats(rows, tables, "Keep one row for each symbol and time, or add a symbol column.")
    intraday = all_intraday(rows, tables)
    rows = select(rows, data, known, intraday)
    rows["volume"] *= data.volume_unit or rows["volume_unit"]
    instruments = tuple(known[symbol] for symbol in sorted(rows["symbol"].unique()))
    check_boards(instruments)
    check_lifetimes(rows, instruments, tables)
    rows, notes = within_hours(rows, instruments[0].market, tables) if intraday else (rows, [])

    dates = np.unique(rows["date"].unique().to_numpy("datetime64[s]" if intraday else "datetime64[D]"))
    dates, strays = fill_calendar(dates, instruments, np.datetime64(str(data.end or "NaT")[:10]))
    panel = lay_out(rows, dates, instruments, rules or Rulebook())
    if data.actions is not None:
        declared, undeclared = load_actions(data.actions, panel)
        panel, notes = with_actions(panel, declared), notes + undeclared
    if data.members is not None:
        members, absent = load_members(data.members, panel)
        panel, notes = replace(panel, members=members), notes + absent
    return with_references(replace(panel, notes=strays + notes))


def read_bars(table: Table, symbols: pd.Series, market: Market, extras: dict[str, str]) -> pd.DataFrame:
    columns = {column: column for column in HEADINGS} | extras
    bars = pd.DataFrame({name: table.numbers(column) for name, column in columns.items()}, table.rows.index)
    moments = read_moments(table, symbols, market)
    bars["date"], bars["timed"] = moments, is_intraday(moments)
    bars["suspended"] = (bars["suspended"] > 0) | (bars.pop("trade_status") == 0)
    unfinished = bars["close"].isna() & (bars["open"] > 0) & ~bars["suspended"] & (bars["volume"] != 0)
    if unfinished.any():
        table.fail(unfinished, "the close is missing. Fill it in, or delete the row.")
    # Vendors write 0 for a price that they lack, and for the close of a day without trade.
    for column in ("open", "high", "low", "pre_close"):
        bars[column] = bars[column].mask(bars[column] == 0)
    bars["close"] = bars["close"].mask((bars["close"] == 0) & (bars["suspended"] | (bars["volume"] == 0)))
    for column in ("close", "open", "high", "low", "pre_close", "adj_close", "adj_factor"):
        bad = (bars[column] <= 0) & bars["close"].notna()
        if bad.any():
            table.fail(
                bad,
                f"{column} is {bars[column][bad].iloc[0]:g}, which cannot be traded. "
                "Use raw or ratio-adjusted prices, not prices adjusted by subtraction.",
            )
    if (bars["high"] < bars["low"]).any():
        table.fail(bars["high"] < bars["low"], "the high is below the low. Correct the row, or the header.")
    for column in ("close", "open"):
        outside = (bars[column] > bars["high"] * (1 + RANGE_SLACK)) | (bars[column] < bars["low"] * (1 - RANGE_SLACK))
        # Old data copies the last close into the open. The panel deals with that.
        if column == "open":
            outside &= (bars["open"] != bars["close"].shift()) & (bars["open"] != bars["close"].shift(-1))
        if outside.any():
            table.fail(
                outside, f"the {column} is outside the day's range. Correct it, or adjust all four prices alike."
            )
    if (bars["volume"] < 0).any():
        table.fail(bars["volume"] < 0, "the volume is negative. Correct it, or leave the cell empty.")
    amount = bars.pop("amount")
    bars["volume_unit"] = np.int8(100 if market == "cn" and is_in_lots(bars, amount) else 1)
    # A date with no figures at all is padding, often for a holiday.
    return bars[bars["close"].notna() | bars["suspended"] | (bars["volume"] == 0)]


def is_in_lots(bars: pd.DataFrame, amount: pd.Series) -> bool:
    """Whether the amount is a hundred times volume x price: in yuan, where the prices may be adjusted, or in 1,000s."""
    ratios = (amount / (bars["volume"] * bars["close"]))[(bars["volume"] > 0) & (amount > 0)]
    return bool(len(ratios) and (30 < ratios.median() < 300 or 0.097 < ratios.median() < 0.103))


def check_boards(instruments: tuple[Instrument, ...]) -> None:
    if not instruments:
        raise TidecastError("There are no bars with a close. Check data.bars, data.start and data.end.")
    for instrument in instruments:
        if instrument.board not in BOARDS:
            raise TidecastError(
                f"{instrument.symbol} is a {instrument.board.capitalize()}, whose rules are not built "
                'in. Leave it out, or trade it apart with data.market = "plain".'
            )


def select(rows: pd.DataFrame, data: Data, instruments: dict[str, Instrument], intraday: bool) -> pd.DataFrame:
    if data.symbols is not None:
        try:
            wanted = [identify(name, data.market).symbol for name in data.symbols]
        except ValueError as error:
            raise TidecastError(f"data.symbols: {error}") from None
        for symbol in wanted:
            if symbol not in instruments:
                raise TidecastError(f"data.symbols: the bars have no {symbol}. {suggest(symbol, instruments)}")
        rows = rows[rows["symbol"].isin(wanted)]
    if data.start:
        rows = rows[rows["date"] >= pd.Timestamp(data.start)]
    if isinstance(data.end, datetime):
        end = data.end

        def last_known(market: Market) -> pd.Timestamp:
            clock = end.astimezone(ZoneInfo(SESSIONS[market].zone)).replace(tzinfo=None)
            return pd.Timestamp(clock if intraday else newest_known(end, market))

        rows = rows[rows["date"] <= rows["symbol"].map({s: last_known(i.market) for s, i in instruments.items()})]
    elif data.end:
        rows = rows[rows["date"] < pd.Timestamp(data.end) + pd.Timedelta(days=1)]
    return rows
