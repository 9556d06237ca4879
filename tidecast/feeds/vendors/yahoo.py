"""yfinance, for Yahoo: most markets and indices. Its prices come adjusted for splits, which is undone here."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd

from tidecast.feeds.vendors.contract import (
    DAILY,
    PRICES,
    Ask,
    Blocked,
    Reply,
    Request,
    UnknownSymbol,
    Vendor,
    joined,
    length_of,
    merged,
)
from tidecast.market import calendar
from tidecast.market.symbols import Instrument

COLUMNS = {"Dividends": "cash", "Stock Splits": "split"}
WEEK = timedelta(days=7)  # of one-minute bars, to a request


def query(ticker: str, frequency: str, start: date, end: date | None) -> pd.DataFrame:
    import yfinance
    from yfinance.exceptions import YFPricesMissingError, YFRateLimitError, YFTzMissingError

    yfinance.config.debug.hide_exceptions = False  # or a failure passes for a span without trade
    try:
        rows = yfinance.Ticker(ticker).history(
            start=str(start), end=end and str(end), interval=frequency, auto_adjust=False
        )
    except YFRateLimitError:
        raise Blocked("too many requests. Go on in an hour") from None
    except YFTzMissingError:
        raise UnknownSymbol(f"it does not know {ticker}. Check the symbol") from None
    except YFPricesMissingError as error:
        if "symbol may be delisted" in str(error):  # one whose time zone yfinance remembers
            raise UnknownSymbol(f"it no longer has {ticker}, which may be delisted") from None
        # Some releases give Yahoo's own words as `yahoo_reason`, and others in brackets.
        if (getattr(error, "yahoo_reason", None) or "(Yahoo " in str(error)) and "exist" not in str(error):
            raise
        return joined([])
    return joined([rows.rename(columns=lambda column: COLUMNS.get(column, column.lower())).tz_localize(None)])


def lacks(instrument: Instrument, frequency: str) -> str | None:
    if not re.fullmatch(r"\^?\w[\w.=&-]*", instrument.symbol):
        return "such symbols"
    return "minute bars that fit our calendars" if instrument.market == "plain" and frequency != DAILY else None


def ticker_of(instrument: Instrument) -> str:
    symbol = instrument.symbol
    if instrument.market == "cn":
        return symbol.replace(".SH", ".SS")
    if instrument.board == "index":
        return "^GSPC" if symbol == "SPX" else "^" + symbol.lstrip("^")
    return symbol.replace(".", "-") if instrument.market == "us" else symbol


def download(ask: Ask, request: Request) -> Reply:
    ticker, frequency = ticker_of(request.instrument), request.frequency
    # Up to the present, whatever was asked for: every later split is in the prices.
    days = ask(query, ticker, DAILY, request.start, None)
    later = later_splits(days)
    if frequency == DAILY:
        days["split"] = days["split"].where(days["split"] > 0)
        # Its dividends are for each of today's shares, and ours for each share held the day before.
        days["cash"] = (days["cash"] * later * days["split"].fillna(1)).round(6)
        return Reply(unsplit(days, later))

    step, end = WEEK if frequency == "1m" else timedelta.max, request.today + timedelta(days=1)
    starts = [request.start + page * step for page in range(-((request.start - end) // step))]
    spans = zip(starts, [*starts[1:], end], strict=True)
    bars = joined([ask(query, ticker, frequency, *span) for span in spans]).dropna(subset="close")
    bars = bars[bars.index.normalize().isin(days.index)]
    bars = unsplit(bars[[*PRICES, "volume"]], later.reindex(bars.index.normalize()).set_axis(bars.index))
    return Reply(merged(bars, ends_of(bars.index, request)))


def later_splits(days: pd.DataFrame) -> pd.Series:
    """What each day's prices were divided by. Now and then Yahoo lists a split, and has not applied it."""
    splits = days["split"].where(days["split"] > 0, 1)
    fall = days["close"].ffill().shift() / days["close"]
    splits = splits.mask((np.log(splits).abs() > 0.4) & (fall / splits).between(0.9, 1.1), 1)
    return splits[::-1].cumprod()[::-1] / splits


def unsplit(bars: pd.DataFrame, later: pd.Series) -> pd.DataFrame:
    """Prices come with seven digits or six decimals. Each goes back to the roundest figure that it may have been."""
    prices = bars[PRICES].mul(later, axis=0)
    noise, rounded = (2e-7 * prices).add(1e-6 * later, axis=0), prices
    for decimals in (4, 3, 2):
        rounded = rounded.mask((prices.round(decimals) - prices).abs() <= noise, prices.round(decimals))
    return bars.assign(**rounded, volume=(bars["volume"] / later).round())


def ends_of(starts: pd.DatetimeIndex, request: Request) -> pd.Series:
    """The last bar before lunch or the close may be a short one."""
    hours = calendar.schedule(request.instrument.market).reindex(starts.normalize()).set_axis(starts)
    bell = hours["break_start"].where(starts <= hours["break_start"], hours["close"])
    ends = starts.to_series() + length_of(request.frequency)
    return ends.mask((ends > bell) & (starts <= bell), bell)


YAHOO = Vendor(
    "yfinance",
    download,
    lacks,
    reach={"1m": 28, **dict.fromkeys(["5m", "15m", "30m"], 58), "60m": 728},
    pause=0.5,
    settle=timedelta(minutes=35),  # quotes from some exchanges are half an hour behind
)
