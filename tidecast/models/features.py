"""The built-in features. Each looks only back, along one symbol's traded bars."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidecast.market.panel import Panel, trailing_sum
from tidecast.market.rules import Floats


@dataclass(frozen=True)
class History:
    """Prices are adjusted for ex-dates, and NaN where the data lacks them."""

    panel: Panel
    column: int

    @cached_property
    def bars(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.panel.traded[:, self.column])

    def price(self, name: str) -> Floats:
        return np.asarray((getattr(self.panel, name)[:, self.column] * self.panel.factor[:, self.column])[self.bars])

    def level(self, name: str) -> Floats:
        """The close stands in for a price that is missing."""
        return np.where(np.isnan(self.price(name)), self.close, self.price(name))

    def extra(self, name: str) -> Floats:
        return self.panel.extras[name][:, self.column].take(self.bars)

    @cached_property
    def close(self) -> Floats:
        return self.price("close")

    @cached_property
    def volume(self) -> Floats:
        return np.nan_to_num(self.panel.volume[:, self.column].take(self.bars))

    def over_close(self, name: str, back: int) -> Floats:
        """A log ratio to an earlier close, or 0."""
        earlier = self.close[np.maximum(np.arange(len(self.bars)) - back, 0)]
        return np.asarray(np.nan_to_num(np.log(self.price(name) / earlier)))

    def indicator(self, name: str, *prices: str, **periods: int) -> Any:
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
    usual = trailing_sum(log_volume, 20) / np.maximum(trailing_sum(reported, 20), 1)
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
PRICES = ["close", "open", "high", "low"]
SETS = {
    "returns": ["return_1", "return_5", "return_20", "body", "to_high", "from_low", "relative_volume"],
    "bar": ["return_1", "open_return", "high_return", "low_return"],
    "paper-4": PRICES,
    "paper-7": [*PRICES, "volume", "return_1", "turnover"],
    "paper-18": [*PRICES, *list(FEATURES)[list(FEATURES).index("rsi") :]],
}
