"""What the factors are made of: numbers for each bar, and their statistics over a window."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tidecast.market.rules import Floats, Mask
from tidecast.models.features import History
from tidecast.models.rolling import over_window

STILL = 1e-12  # a variance below this is rounding


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > STILL)


@dataclass(frozen=True)
class Series:
    """Each is made once, when first asked for, and is never missing."""

    history: History
    made: dict[object, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        return self.once(name, lambda: SERIES[name](self))

    def once(self, key: object, make: Callable[[], Floats | Mask]) -> Floats:
        if key not in self.made:
            self.made[key] = np.asarray(make(), float)
        return self.made[key]

    def before(self, name: str, back: int = 1) -> Floats:
        return self.history.earlier(self[name], back)

    def average(self, values: Floats, length: int) -> Floats:
        count = self.once(length, lambda: np.minimum(self.history.ages + 1.0, length))
        return self.history.total(values, length) / count

    def mean(self, name: str, length: int) -> Floats:
        return self.once((name, length), lambda: self.average(self[name], length))

    def weighted(self, name: str, by: str, length: int) -> Floats:
        return ratio(self.moment(name, by, length), self.mean(by, length))

    def moment(self, left: str, right: str, length: int) -> Floats:
        return self.once((left, right, length), lambda: self.average(self[left] * self[right], length))

    def covariance(self, left: str, right: str, length: int) -> Floats:
        return self.moment(left, right, length) - self.mean(left, length) * self.mean(right, length)

    def deviation(self, name: str, length: int) -> Floats:
        def make() -> Floats:
            variance = self.covariance(name, name, length)
            return np.sqrt(np.where(variance > STILL, variance, 0))

        return self.once((name, length, "deviation"), make)

    def correlation(self, left: str, right: str, length: int) -> Floats:
        return ratio(self.covariance(left, right, length), self.deviation(left, length) * self.deviation(right, length))

    def skew(self, name: str, length: int) -> Floats:
        mean, deviation = self.mean(name, length), self.deviation(name, length)
        cubes, variance = self.average(self[name] * self[name] * self[name], length), deviation * deviation
        return ratio(cubes - mean * (3 * variance + mean * mean), variance * deviation)

    def highest(self, name: str, length: int) -> Floats:
        return over_window(self[name], self.history.starts, length, True)

    def lowest(self, name: str, length: int) -> Floats:
        return -over_window(-self[name], self.history.starts, length, True)


def vwap(s: Series) -> Floats:
    """The typical price stands in where the amount is missing, or is in other units than price x volume.

    It always does for adjusted prices: the bars on which they fit the amount are those with no later ex-date.
    """
    history = s.history
    paid = ratio(history.extra("amount") * history.factor, history.volume)
    paid = np.log(np.where(paid > 0, paid, np.nan))
    inside = (paid > s["low"] - 0.001) & (paid < s["high"] + 0.001) & ~is_adjusted(s)
    return np.where(inside, paid, s["close"] + (s["high"] - s["close"] + (s["low"] - s["close"])) / 3)


def value(s: Series) -> Floats:
    """The money that changed hands, in millions."""
    amount = s.history.extra("amount")
    return np.where(amount > 0, amount, s.history.volume * s.history.take(s.history.panel.close)) / 1e6


def true_value(s: Series) -> Floats:
    """0 where it would come from adjusted prices, whose level tells of later splits."""
    return np.where((s.history.extra("amount") > 0) | ~is_adjusted(s), s["value"], 0)


def is_adjusted(s: Series) -> Mask:
    panel = s.history.panel
    adjusted = np.broadcast_to([symbol in panel.adjusted for symbol in panel.symbols], panel.close.shape)
    return np.asarray(s.history.take(adjusted) != 0)


def log_of(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, 1))


def at_limit(s: Series, name: str, side: int) -> Mask:
    """The floor for a `side` of -1, and the ceiling for 1."""
    history, panel = s.history, s.history.panel
    return side * (history.take(getattr(panel, name)) - history.take(panel.limits[side > 0])) >= 0


# Prices and volumes are logs, so a difference is a ratio.
SERIES: dict[str, Callable[[Series], Floats | Mask]] = {
    "close": lambda s: np.log(s.history.close),
    "open": lambda s: np.log(s.history.level("open")),
    "high": lambda s: np.log(s.history.level("high")),
    "low": lambda s: np.log(s.history.level("low")),
    "vwap": vwap,
    "value": value,
    "true_value": true_value,
    "shares": lambda s: s.history.volume / s.history.factor,  # as they were before any split
    "volume": lambda s: log_of(s["shares"]),
    "return": lambda s: s["close"] - s.before("close"),
    "overnight": lambda s: s["open"] - s.before("close"),
    "intraday": lambda s: s["close"] - s["open"],
    "range": lambda s: s["high"] - s["low"],
    "upper_shadow": lambda s: s["high"] - np.maximum(s["open"], s["close"]),
    "lower_shadow": lambda s: np.minimum(s["open"], s["close"]) - s["low"],
    "place": lambda s: ratio(2 * s["close"] - s["high"] - s["low"], s["range"]),
    "over_vwap": lambda s: s["close"] - s["vwap"],
    "vwap_place": lambda s: ratio(2 * s["vwap"] - s["high"] - s["low"], s["range"]),
    "turnover": lambda s: np.fmax(s.history.extra("turnover_rate"), 0),
    "volume_change": lambda s: s["volume"] - s.before("volume"),
    "last_volume": lambda s: s.before("volume"),
    "last_return": lambda s: s.before("return"),
    "last_intraday": lambda s: s.before("intraday"),
    "move": lambda s: np.abs(s["return"]),
    "gap": lambda s: np.abs(s["overnight"]),
    "fall": lambda s: np.minimum(s["return"], 0),
    "direction": lambda s: np.sign(s["return"]),
    "impact": lambda s: ratio(s["move"], s["true_value"]),
    "limit_up": lambda s: at_limit(s, "close", 1),
    "limit_down": lambda s: at_limit(s, "close", -1),
    "touched_up": lambda s: at_limit(s, "high", 1),
    "touched_down": lambda s: at_limit(s, "low", -1),
}
