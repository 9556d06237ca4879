"""The best of many tries looks good by luck alone. The deflated Sharpe ratio allows for that."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from tidecast.analysis.performance import FLAT
from tidecast.analysis.significance import newey_west
from tidecast.market.rules import Floats


class Trials(NamedTuple):
    """The variants that were tried, this one among them."""

    variants: int = 1
    spread: float | None = None  # the standard deviation of their yearly Sharpe ratios; if unknown, that of luck

    @classmethod
    def of(cls, sharpes: Iterable[float | None]) -> Self:
        """One that never traded has no Sharpe ratio, and still counts."""
        ratios = np.array(list(sharpes), float)
        known = ratios[np.isfinite(ratios)]
        return cls(max(len(ratios), 1), float(known.std(ddof=1)) if len(known) > 1 else None)


def luckiest(variants: int) -> float:
    """The expected greatest of that many standard normal draws."""
    if variants < 2:
        return 0.0
    return float(-(1 - np.euler_gamma) * ndtri(1 / variants) - np.euler_gamma * ndtri(1 / (variants * np.e)))


def beats(hurdle: float, sharpe: float, days: float, skew: float, kurtosis: float) -> float:
    """The confidence that the true Sharpe ratio is over `hurdle`. Both are for one day."""
    variance = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    return float(ndtr((sharpe - hurdle) * np.sqrt((days - 1) / max(variance, FLAT))))


def deflated_sharpe(returns: Floats, trials: Trials, bars_a_year: int) -> float | None:
    """Bailey and Lopez de Prado's, with fewer days counted where the returns are serially correlated."""
    if (doubt := newey_west(returns, 1)) is None or returns.std() < FLAT:
        return None
    days = min(len(returns), float(returns.var()) / doubt[0] ** 2)
    spread = 1 / np.sqrt(days) if trials.spread is None else trials.spread / np.sqrt(bars_a_year)
    scaled = (returns - returns.mean()) / returns.std()
    sharpe = returns.mean() / returns.std(ddof=1)
    return beats(spread * luckiest(trials.variants), sharpe, days, np.mean(scaled**3), np.mean(scaled**4))
