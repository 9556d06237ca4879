"""The factors: statistics of a symbol's last 60 bars or fewer. docs/ranking.md says what each is."""

from collections.abc import Callable
from typing import NamedTuple

from tidecast.market.rules import Floats
from tidecast.models.series import Series, log_of, ratio

Statistic = Callable[[Series, int], Floats]
WINDOWS = [5, 10, 20, 60]


class Factor(NamedTuple):
    statistic: Statistic
    length: int

    @property
    def reach(self) -> int:
        """How many bars fix its value, at most: the window's first may hold the return of the bar before it."""
        return self.length + 2


def mean(name: str) -> Statistic:
    return lambda s, n: s.mean(name, n)


def deviation(name: str) -> Statistic:
    return lambda s, n: s.deviation(name, n)


def correlation(left: str, right: str) -> Statistic:
    return lambda s, n: s.correlation(left, right, n)


def stochastic(s: Series, n: int) -> Floats:
    lowest = s.lowest("low", n)
    return ratio(s["close"] - lowest, s.highest("high", n) - lowest)


SHAPES = [
    "return",
    "overnight",
    "intraday",
    "range",
    "upper_shadow",
    "lower_shadow",
    "place",
    "over_vwap",
    "vwap_place",
]
FAMILIES: list[tuple[list[int], dict[str, Statistic]]] = [
    ([1, 2, *WINDOWS], {name: mean(name) for name in [*SHAPES, "turnover"]}),
    ([1, 5, 20], {name: mean(name) for name in ["volume_change", "gap", "limit_up", "limit_down"]}),
    ([1], {name: mean(name) for name in ["touched_up", "touched_down"]}),
    (
        WINDOWS,
        {
            # Where the price stands.
            "over_mean": lambda s, n: s["close"] - s.mean("close", n),
            "over_cost": lambda s, n: (s["close"] - s.weighted("vwap", "shares", n)) * (s.mean("shares", n) > 0),
            "under_high": lambda s, n: s.highest("high", n) - s["close"],
            "over_low": lambda s, n: s["close"] - s.lowest("low", n),
            "stochastic": stochastic,
            "strength": lambda s, n: ratio(s.mean("return", n), s.mean("move", n)),
            # Risk.
            "volatility": deviation("return"),
            "overnight_volatility": deviation("overnight"),
            "range_volatility": deviation("range"),
            "downside": lambda s, n: ratio(s.moment("fall", "fall", n), s.moment("return", "return", n)),
            "best": lambda s, n: s.highest("return", n),
            "worst": lambda s, n: s.lowest("return", n),
            # Trading.
            "surge": lambda s, n: s["volume"] - s.mean("volume", n),
            "volume_volatility": deviation("volume"),
            "turnover_volatility": deviation("turnover"),
            "up_volume": lambda s, n: s.weighted("direction", "shares", n),
            "money_flow": lambda s, n: s.weighted("place", "shares", n),
            "heavy_return": lambda s, n: s.weighted("return", "shares", n) - s.mean("return", n),
            "illiquidity": lambda s, n: log_of(s.mean("impact", n)),
            "price_volume": correlation("close", "volume"),
            "return_volume": correlation("return", "volume_change"),
            "range_volume": correlation("range", "volume"),
        },
    ),
    (
        [20, 60],
        {
            "skew": lambda s, n: s.skew("return", n),
            "up_days": mean("direction"),
            "value": lambda s, n: log_of(s.mean("true_value", n)),
            "volume_trend": lambda s, n: s.mean("volume", n // 4) - s.mean("volume", n),
            "range_trend": lambda s, n: ratio(s.mean("range", n // 4), s.mean("range", n)),
            "autocorrelation": correlation("return", "last_return"),
            "gap_follow": correlation("overnight", "intraday"),
            "gap_lead": correlation("overnight", "last_intraday"),
            "gap_volume": correlation("gap", "last_volume"),
        },
    ),
]
# The prefix keeps them apart from a user's own columns.
FACTORS = {
    f"factors.{name}_{length}": Factor(statistic, length)
    for lengths, family in FAMILIES
    for name, statistic in family.items()
    for length in lengths
}
FACTOR_SETS = {
    "factors": list(FACTORS),
    "daily-factors": [*(f"factors.{name}_1" for name in [*SHAPES, "turnover", "volume_change"]), "factors.surge_20"],
}
