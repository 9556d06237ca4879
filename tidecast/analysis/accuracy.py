"""How good the forecasts were, always beside the forecast of no change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.analysis.significance import Interval, mean_interval
from tidecast.market.rules import Floats


@dataclass(frozen=True)
class Accuracy:
    bars: int = 0  # with a forecast and an outcome
    constant: bool = False
    rank_ic: float | None = None
    skill: Interval | None = None
    hit_rate: float | None = None
    majority_rate: float | None = None  # of always calling the commoner direction
    rmse: float | None = None
    rmse_no_change: float | None = None
    mae: float | None = None
    mae_no_change: float | None = None

    @property
    def rmse_ratio(self) -> float | None:
        return self.rmse / self.rmse_no_change if self.rmse is not None and self.rmse_no_change else None


def assess(forecasts: Floats, outcomes: Floats, horizon: int) -> Accuracy:
    """Both are changes, by date and symbol, and NaN where there is none."""
    paired = ~np.isnan(forecasts + outcomes)
    if not paired.any():
        return Accuracy()
    forecast, outcome = forecasts[paired], outcomes[paired]
    moved = outcome != 0
    called = moved & (forecast != 0)
    ic, terms = rank_ic(forecasts, outcomes)
    return Accuracy(
        bars=int(paired.any(axis=1).sum()),
        constant=bool(len(forecast) > 1 and np.ptp(forecast) == 0),
        rank_ic=ic,
        skill=mean_interval(terms, horizon),
        hit_rate=float(((forecast > 0) == (outcome > 0))[called].mean()) if called.any() else None,
        majority_rate=float(0.5 + abs((outcome[moved] > 0).mean() - 0.5)) if moved.any() else None,
        rmse=float(np.sqrt(np.mean((forecast - outcome) ** 2))),
        rmse_no_change=float(np.sqrt(np.mean(outcome**2))),
        mae=float(np.abs(forecast - outcome).mean()),
        mae_no_change=float(np.abs(outcome).mean()),
    )


def rank_ic(forecasts: Floats, outcomes: Floats) -> tuple[float | None, Floats]:
    """The rank IC, and a term for each day whose mean is zero if there is no skill."""
    paired = ~np.isnan(forecasts + outcomes)
    if paired.any(axis=0).sum() == 1:
        overall = spearman(forecasts[paired][None], outcomes[paired][None])
        return (
            (float(overall[0]), timing_terms(forecasts[paired], outcomes[paired])) if len(overall) else (None, overall)
        )
    days = paired.any(axis=1)
    daily = spearman(*(np.where(paired[days], values[days], np.nan) for values in (forecasts, outcomes)))
    return float(daily.mean()) if len(daily) else None, daily


def spearman(left: Floats, right: Floats) -> Floats:
    """For each row in which both sides vary."""
    x, y = centred_ranks(left), centred_ranks(right)
    scale = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return np.asarray((x * y).sum(axis=1)[scale > 0] / scale[scale > 0])


def centred_ranks(rows: Floats) -> Floats:
    ranks = pd.DataFrame(rows).rank(axis=1).to_numpy()
    middle = (np.isfinite(rows).sum(axis=1, keepdims=True) + 1) / 2
    return np.asarray(np.nan_to_num(ranks - middle))


def timing_terms(forecast: Floats, outcome: Floats) -> Floats:
    """Each forecast's rank among those before it, against its outcome's rank beyond the mean of those after.

    A plain correlation over time centres both on means that are known only at the end. That flatters any slow
    contrarian signal: on random walks, "buy when the price is low" would pass as skill one time in three.
    """
    count = len(forecast)
    seen = np.arange(1, count + 1)
    lean = (pd.Series(forecast).expanding().rank().to_numpy() - (seen + 1) / 2) / seen
    # The same sum, regrouped by outcome, so that the terms are uncorrelated when there is no skill.
    weights = lean - np.cumsum(lean / seen[::-1])
    return np.asarray(12 * weights * centred_ranks(outcome[None])[0] / count)
