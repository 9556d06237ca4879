"""Which of the differences between models are real: paired intervals, and model confidence sets."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tidecast.analysis.accuracy import rank_ic
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.significance import Interval, mean_interval
from tidecast.analysis.verdict import LEAST_DAYS
from tidecast.market.rules import Floats

LEVEL = 0.05
FIGURES = ["rank_ic", "hit_rate", "rmse_ratio", "total_return", "annual_return", "sharpe", "max_drawdown"]
FIGURES += ["excess_return", "information_ratio", "turnover", "costs", "deflated_sharpe", "deflated_alpha", "verdict"]


class Entrant(NamedTuple):
    """What is kept of one model's run."""

    figures: dict[str, Any]
    returns: Floats  # daily, after costs
    skill: Floats | None  # None for the benchmark, which forecasts nothing
    notes: list[str]


def entrant_of(run: Evaluation) -> Entrant:
    figures = {key: run.summary[key] for key in FIGURES}
    return Entrant(figures, run.returns[0], daily_skill(run.scores, run.outcomes), run.notes)


def daily_skill(forecasts: Floats, outcomes: Floats) -> Floats:
    """A term of the rank IC for every bar that is judged, so that models pair up. Zero where it ranks nothing."""
    paired = ~np.isnan(forecasts + outcomes)
    judged, found = paired.any(axis=1), rank_ic(forecasts, outcomes)[1]
    if len(found) == judged.sum():
        return found
    terms = np.zeros(judged.sum())
    sides = (np.where(paired, values, np.nan)[judged] for values in (forecasts, outcomes))
    terms[np.logical_and(*(np.fmax.reduce(side, axis=1) > np.fmin.reduce(side, axis=1) for side in sides))] = found
    return terms


def confidence_set(gains: dict[str, Floats], overlap: int = 1) -> dict[str, float | None]:
    """Hansen, Lunde and Nason's p-values. A model under LEVEL is surely not the best."""
    from arch.bootstrap import MCS

    # Models that did exactly the same have no variance between them, and so enter as one.
    distinct, places = np.unique(np.array(list(gains.values())), axis=0, return_inverse=True)
    days = distinct.shape[1]
    if days < max(LEAST_DAYS, 10 * overlap):
        return dict.fromkeys(gains)
    if len(distinct) == 1:
        return dict.fromkeys(gains, 1.0)
    contest = MCS(-distinct.T, LEVEL, reps=2000, block_size=max(int(days**0.5), 2 * overlap), seed=0)
    contest.compute()
    return {label: float(contest.pvalues["Pvalue"][place]) for label, place in zip(gains, places.ravel(), strict=True)}


def differences(first: Entrant, second: Entrant, days_a_year: int, horizon: int) -> dict[str, Interval | None]:
    """By how much the first beat the second, day by day: in yearly net return, and in rank IC."""
    skill = None if first.skill is None or second.skill is None else mean_interval(first.skill - second.skill, horizon)
    return {"return": mean_interval(days_a_year * (first.returns - second.returns), horizon), "rank_ic": skill}


def pairs_of(entrants: dict[str, Entrant], days_a_year: int, horizon: int) -> pd.DataFrame:
    rows = []
    for first, second in combinations(entrants, 2):
        row: dict[str, Any] = {"model": first, "against": second}
        for name, interval in differences(entrants[first], entrants[second], days_a_year, horizon).items():
            row |= dict(zip([f"{name}_gain", f"{name}_low", f"{name}_high"], interval or [np.nan] * 3, strict=True))
        rows.append(row)
    return pd.DataFrame(rows)
