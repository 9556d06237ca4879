"""What an adapter is asked, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import pandas as pd

from tidecast.market.symbols import Instrument

DAILY = "1d"
PRICES = ["open", "high", "low", "close"]
AMOUNTS = ["cash", "bonus", "transfer", "split"]  # for each share held
FIGURES = [*PRICES, "volume", "amount", "turnover_rate", "pre_close", "suspended", "is_st", *AMOUNTS]

Ask = Callable[..., Any]  # runs a function and its arguments in the vendor's process


class VendorError(Exception):
    """A request failed, and may not next time."""


class UnknownSymbol(VendorError):
    """The vendor is well, but has nothing under that code."""


class Blocked(VendorError):
    """Asking again would only lengthen the ban."""


@dataclass(frozen=True)
class Request:
    instrument: Instrument
    frequency: str
    start: date
    end: date  # an adapter may go past it, where that costs no more requests
    today: date


@dataclass(frozen=True)
class Reply:
    """Raw prices and volume in shares, indexed by day or by each bar's end on the exchange's clock.

    The columns are any of `FIGURES`, and `paid`. An ex-date without a bar is a row without prices.
    """

    bars: pd.DataFrame
    facts: dict[str, str] = field(default_factory=dict)  # any of name, listed and delisted


@dataclass(frozen=True)
class Vendor:
    name: str  # also that of its package, and of our extra
    download: Callable[[Ask, Request], Reply]
    lacks: Callable[[Instrument, str], str | None]  # what it has none of, if a symbol and frequency are among it
    reach: Mapping[str, int]  # how many days back each frequency of minute bars goes
    pause: float  # seconds between requests
    settle: timedelta = timedelta(0)  # how long after its end the newest bar may still change
    shows_suspensions: bool = False
    requests_a_day: int | None = None
    farewell: Callable[[], None] | None = None


def length_of(frequency: str) -> pd.Timedelta:
    return pd.Timedelta(minutes=int(frequency.removesuffix("m")))


def joined(pages: list[pd.DataFrame]) -> pd.DataFrame:
    """In order and with every column. Of two rows for one bar, the later counts."""
    filled = [page for page in pages if len(page)]
    bars = pd.concat(filled) if filled else pd.DataFrame(index=pd.DatetimeIndex([]))
    bars = bars[~bars.index.duplicated(keep="last")].sort_index().reindex(columns=[*FIGURES, "paid"])
    bars = bars.astype(dict.fromkeys(FIGURES, float) | {"paid": "datetime64[ms]"})
    return bars.set_axis(bars.index.as_unit("ms").rename("date"))


def merged(bars: pd.DataFrame, ends: Any) -> pd.DataFrame:
    """Stamps minute bars with `ends`, and makes one bar of those that share one."""
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum", "amount": "sum"}
    return bars.groupby(pd.DatetimeIndex(ends)).agg({column: how[column] for column in how if column in bars})


def with_actions(bars: pd.DataFrame, actions: pd.DataFrame) -> pd.DataFrame:
    """`actions` may list a plan twice, two plans for one ex-date, or plans that have no ex-date yet."""
    actions = actions.drop_duplicates()
    actions = actions[actions["date"].between(bars.index.min(), bars.index.max())]
    how = {column: "sum" if column in AMOUNTS else "max" for column in actions.columns.drop("date")}
    return bars.join(actions.groupby("date").agg(how), how="outer")
