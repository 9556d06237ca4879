"""Checks users' bars, and lays them out as a panel."""

from datetime import datetime

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.keys import read_dates, read_symbols, without_repeats
from tidecast.feeds.settings import Data
from tidecast.feeds.sources import expand
from tidecast.feeds.table import Headings, Table, read_table
from tidecast.market.clock import newest_known
from tidecast.market.panel import Panel, carry_forward
from tidecast.market.rules import BOARDS, Floats
from tidecast.market.symbols import Instrument, identify

HEADINGS: Headings = {
    "open": ["open", "开盘", "开盘价"],
    "high": ["high", "最高", "最高价", "高"],
    "low": ["low", "最低", "最低价", "低"],
    "close": ["close", "closelast", "收盘", "收盘价", "price"],
    "volume": ["volume", "vol", "成交量", "交易量"],
    "pre_close": ["preclose", "前收盘", "前收盘价"],
    "adj_factor": ["adjfactor", "复权因子"],
    "adj_close": ["adjclose", "adjustedclose"],
    "suspended": ["suspended", "paused"],
    "trade_status": ["tradestatus"],
    "is_st": ["isst"],
}
MAX_CELLS = 50_000_000  # symbols x dates; every A-share since 1990 is about this
RANGE_SLACK = 0.01  # real bars stray outside their own high and low by a tick or so
ROUNDING_NOISE = 2e-4  # adj_close has few digits, so adj_close / close wobbles between ex-dates


def load_bars(data: Data) -> Panel:
    tables, frames = [], []
    instruments: dict[str, Instrument] = {}
    for source, default_symbol in expand(data.bars):
        table = read_table(source, HEADINGS, needed="close")
        symbols, found = read_symbols(table, data.market, default_symbol)
        instruments |= {instrument.symbol: instrument for instrument in found}
        tables.append(table)
        frames.append(read_bars(table, symbols))
    rows = without_repeats(pd.concat(frames, keys=range(len(frames))), tables)
    rows = select(rows, data, instruments)
    return lay_out(rows, instruments)


def read_bars(table: Table, symbols: pd.Series) -> pd.DataFrame:
    bars = pd.DataFrame({column: table.numbers(column) for column in HEADINGS}, table.rows.index)
    bars["date"], bars["symbol"] = read_dates(table), symbols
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
    # A date with no figures at all is padding, often for a holiday.
    return bars[bars["close"].notna() | bars["suspended"] | (bars["volume"] == 0)]


def select(rows: pd.DataFrame, data: Data, instruments: dict[str, Instrument]) -> pd.DataFrame:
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
        last = {symbol: pd.Timestamp(newest_known(data.end, i.market)) for symbol, i in instruments.items()}
        rows = rows[rows["date"] <= rows["symbol"].map(last)]
    elif data.end:
        rows = rows[rows["date"] <= pd.Timestamp(data.end)]
    return rows


def lay_out(rows: pd.DataFrame, known: dict[str, Instrument]) -> Panel:
    days, dates = pd.factorize(rows["date"], sort=True)
    columns, symbols = pd.factorize(rows["symbol"], sort=True)
    instruments = tuple(known[symbol] for symbol in symbols)
    if len(dates) * len(symbols) > MAX_CELLS:
        raise TidecastError(
            f"{len(symbols):,} symbols x {len(dates):,} dates is over the limit of {MAX_CELLS:,}. "
            "Narrow it with data.symbols, data.start or data.end."
        )

    def grid(column: str) -> Floats:
        values = np.full((len(dates), len(symbols)), np.nan)
        values[days, columns] = rows[column]
        return values

    boards = np.array([instrument.board for instrument in instruments], str)
    close, volume, suspended = grid("close"), grid("volume"), grid("suspended")
    # Indices and currencies often have no volume to report; for a stock, none means no trade.
    reports_volume = np.where(boards == "plain", np.logical_or.accumulate(volume > 0), boards != "index")
    traded = ~np.isnan(close) & (suspended == 0) & ~(reports_volume & (volume == 0))
    if not traded.any():
        raise TidecastError(
            "There are no bars with a close and some volume. Check data.bars, data.start and data.end, "
            "and leave out a volume column that holds only zeros."
        )

    # An index pays no dividends: its pre_close differs from the last close only by rounding.
    pre_close = np.where(boards == "index", np.nan, grid("pre_close"))
    adj_factor, adj_ratio = grid("adj_factor"), grid("adj_close") / close
    running = np.cumprod(ex_ratios(close, pre_close, adj_factor, adj_ratio), axis=0)
    factor = carry_forward(np.where(traded, running, np.nan))
    close = np.where(traded, close, np.nan)

    steps = factor / previous(factor)
    reference = previous(close) / steps
    ticks = np.array([BOARDS[board].tick if board in BOARDS else 0 for board in boards])
    ex_date = (steps != 1) & (ticks > 0)
    reference = np.where(ex_date, np.floor(reference / np.where(ex_date, ticks, 1) + 0.5) * ticks, reference)
    return Panel(
        dates=dates.to_numpy("datetime64[D]"),
        instruments=instruments,
        open=np.where(traded, grid("open"), np.nan),
        high=np.where(traded, grid("high"), np.nan),
        low=np.where(traded, grid("low"), np.nan),
        close=close,
        volume=np.where(traded, volume, np.nan),
        factor=factor,
        reference=np.where(np.isnan(pre_close), reference, pre_close),
        is_st=grid("is_st") > 0,
        listed=np.logical_or.accumulate(traded) & np.logical_or.accumulate(~np.isnan(suspended[::-1]))[::-1],
        has_ex_dates=np.logical_or.reduce(np.isfinite(pre_close) | np.isfinite(adj_factor) | np.isfinite(adj_ratio)),
    )


def previous(values: Floats) -> Floats:
    """The last figure before each date."""
    return np.vstack([np.full_like(values[:1], np.nan), carry_forward(values)[:-1]])


def ex_ratios(close: Floats, pre_close: Floats, adj_factor: Floats, adj_ratio: Floats) -> Floats:
    """Shares after each date's dividends and splits for each share before, from the best column there is."""
    last_factor = previous(adj_factor)
    ratios = adj_factor / last_factor
    for told, noise in ((previous(close) / pre_close, 1e-6), (adj_ratio / previous(adj_ratio), ROUNDING_NOISE)):
        # Once a symbol has a factor, only the factor counts, or a step told twice would count twice.
        unknown = np.isnan(ratios) & np.isnan(last_factor) & ~np.isnan(close)
        ratios[unknown] = np.where(np.abs(told - 1) < noise, 1, told)[unknown]
    return np.where(np.isnan(ratios), 1, ratios)
