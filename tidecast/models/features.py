"""The built-in features. Each looks only back, along one symbol's traded bars."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidecast.market.panel import Panel
from tidecast.market.rules import Floats, Mask
from tidecast.models.contract import Rows
from tidecast.models.rolling import over_window


@dataclass(frozen=True)
class History:
    """The traded bars of `count` symbols, end to end. Prices are adjusted, and NaN where the data lacks them."""

    panel: Panel
    column: int
    count: int = 1

    @cached_property
    def traded(self) -> Mask:
        """(symbol, bar)."""
        return np.ascontiguousarray(self.panel.traded[:, self.column : self.column + self.count].T)

    @cached_property
    def bars(self) -> Rows:
        return np.nonzero(self.traded)[1]

    @cached_property
    def starts(self) -> Rows:
        return np.append(0, np.cumsum(self.traded.sum(axis=1)))

    @cached_property
    def ages(self) -> Rows:
        """How many bars of its symbol come before each."""
        return np.arange(self.starts[-1]) - np.repeat(self.starts[:-1], np.diff(self.starts))

    def take(self, grid: NDArray[Any]) -> Floats:
        """From an array by bar and symbol."""
        return np.asarray(grid[:, self.column : self.column + self.count].T[self.traded], float)

    def price(self, name: str) -> Floats:
        return self.take(getattr(self.panel, name)) * self.factor

    def level(self, name: str) -> Floats:
        """The close stands in for a price that is missing."""
        price = self.price(name)
        return np.where(np.isnan(price), self.close, price)

    def extra(self, name: str) -> Floats:
        return self.take(self.panel.extras.get(name, np.broadcast_to(np.nan, self.panel.close.shape)))

    @cached_property
    def factor(self) -> Floats:
        return self.take(self.panel.factor)

    @cached_property
    def close(self) -> Floats:
        return self.price("close")

    @cached_property
    def volume(self) -> Floats:
        return np.fmax(self.take(self.panel.volume), 0)

    def earlier(self, values: Floats, back: int) -> Floats:
        """A symbol's first bar stands in for those before it."""
        return values.take(np.arange(len(values)) - np.minimum(self.ages, back))

    def total(self, values: Floats | Mask, length: int) -> Floats:
        return over_window(np.asarray(values, float), self.starts, length, False)

    def over_close(self, name: str, back: int) -> Floats:
        """A log ratio to an earlier close, or 0."""
        price = self.close if name == "close" else self.price(name)
        ratio = np.log(price / (self.earlier(self.close, back) if back else self.close))
        return np.where(np.isnan(ratio), 0, ratio)

    def indicator(self, name: str, *prices: str, **periods: int) -> Any:
        """Of one symbol."""
        import talib

        inputs = [self.volume if price == "volume" else self.level(price) for price in prices or ["close"]]
        return getattr(talib, name)(*inputs, **periods)

    @cached_property
    def stochastic(self) -> tuple[Floats, Floats]:
        k, d = self.indicator("STOCH", "high", "low", "close", fastk_period=9)
        return k, d


def relative_volume(history: History) -> Floats:
    reported = history.volume > 0
    log_volume = np.log(np.where(reported, history.volume, 1))
    usual = history.total(log_volume, 20) / np.maximum(history.total(reported, 20), 1)
    return np.where(reported, log_volume - usual, 0)


def turnover(history: History) -> Floats:
    """The rate; or where the bars have none, the amount traded."""
    rate, amount = map(history.extra, TURNOVER_COLUMNS)
    return np.where(np.isnan(rate), np.where(np.isnan(amount), history.volume * history.close, amount), rate)


TURNOVER_COLUMNS = ["turnover_rate", "amount"]
FEATURES: dict[str, Callable[[History], Floats]] = {
    "return_1": lambda h: h.over_close("close", 1),
    "return_5": lambda h: h.over_close("close", 5),
    "return_20": lambda h: h.over_close("close", 20),
    "body": lambda h: -h.over_close("open", 0),
    "to_high": lambda h: h.over_close("high", 0),
    "from_low": lambda h: -h.over_close("low", 0),
    "relative_volume": relative_volume,
    "open_return": lambda h: h.over_close("open", 1),
    "high_return": lambda h: h.over_close("high", 1),
    "low_return": lambda h: h.over_close("low", 1),
    "close": lambda h: h.close,
    "open": lambda h: h.level("open"),
    "high": lambda h: h.level("high"),
    "low": lambda h: h.level("low"),
    "volume": lambda h: h.volume,
    "turnover": turnover,
    "rsi": lambda h: h.indicator("RSI"),
    "k": lambda h: h.stochastic[0],
    "d": lambda h: h.stochastic[1],
    "j": lambda h: 3 * h.stochastic[0] - 2 * h.stochastic[1],
    "ema": lambda h: h.indicator("EMA"),
    "tema": lambda h: h.indicator("TEMA"),
    "dema": lambda h: h.indicator("DEMA"),
    "kama": lambda h: h.indicator("KAMA"),
    "ma5": lambda h: h.indicator("SMA", timeperiod=5),
    "ma10": lambda h: h.indicator("SMA", timeperiod=10),
    "wma": lambda h: h.indicator("WMA"),
    "midprice": lambda h: h.indicator("MIDPRICE", "high", "low"),
    "mfi": lambda h: h.indicator("MFI", "high", "low", "close", "volume"),
    "bollinger": lambda h: h.indicator("BBANDS", timeperiod=20)[1],
}
NEWS_COLUMNS = ["own news", "market news"]  # which have no gaps
# How many bars fix a feature's value. The rest are price levels, or hang on all the bars before.
REACH = {"return_5": 6, "return_20": 21, "relative_volume": 20}
REACH |= dict.fromkeys(["return_1", "open_return", "high_return", "low_return"], 2)
REACH |= dict.fromkeys(["body", "to_high", "from_low", "volume", *NEWS_COLUMNS], 1)
PRICES = ["close", "open", "high", "low"]
SETS = {
    "returns": ["return_1", "return_5", "return_20", "body", "to_high", "from_low", "relative_volume"],
    "bar": ["return_1", "open_return", "high_return", "low_return"],
    "paper-4": PRICES,
    "paper-7": [*PRICES, "volume", "return_1", "turnover"],
    "paper-18": [*PRICES, *list(FEATURES)[list(FEATURES).index("rsi") :]],
}
