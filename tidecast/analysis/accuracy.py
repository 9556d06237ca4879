"""How good the forecasts were, always beside the forecast of no change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.analysis.significance import Interval, mean_interval, p_above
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
    skill_p: float | None = None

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
        skill_p=p_above(terms, horizon),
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
    """Ties share their mean rank, and NaN gets 0. NumPy sorts rows several times as fast as pandas ranks them."""
    missing = np.isnan(rows)
    order = np.argsort(np.where(missing, np.inf, rows), axis=1)
    order += rows.shape[1] * np.arange(len(rows))[:, None]
    ordered, starts = rows.ravel()[order], np.ones(rows.shape, bool)
    starts[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(starts)
    sizes, ranks = np.diff(firsts, append=rows.size), np.empty(rows.shape)
    ranks.ravel()[order.ravel()] = np.repeat(firsts + (sizes - 1) / 2, sizes)
    middles = rows.shape[1] * np.arange(len(rows)) + ((~missing).sum(axis=1) - 1) / 2
    return np.where(missing, 0, ranks - middles[:, None])


def timing_terms(forecast: Floats, outcome: Floats) -> Floats:
    """Each forecast's rank among those before it, against its outcome's rank beyond the mean of those after.

    A plain correlation over time centres both on means that are known only at the end. That flatters any slow
    contrarian signal: on random walks, "buy when the price is low" would pass as skill one time in three.
    """
    count = len(forecast)
    seen = np.arange(1, count + 1)
    lean = (pd.Series(forecast).expanding().rank().to_numpy() - (seen + 1) / 2) / seen
    return np.asarray(12 * timing_weights(lean) * centred_ranks(outcome[None])[0] / count)


def timing_weights(lean: Floats) -> Floats:
    """Regroups by outcome the sum of each lean times its outcome beyond the mean of those after.

    The terms are then uncorrelated when there is no skill.
    """
    return np.asarray(lean - np.cumsum(lean / np.arange(len(lean), 0, -1)))
