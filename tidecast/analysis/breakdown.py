"""A run's accuracy and returns in parts: by quantile, year, horizon and month."""

import numpy as np
import pandas as pd

from tidecast.analysis.accuracy import rank_ic
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.performance import returns_of
from tidecast.analysis.significance import Interval, mean_interval
from tidecast.market.rules import Floats

HORIZONS = (1, 2, 5, 10, 20)
MOST_PAIRS = 150_000  # at each horizon but the run's own; past that, bars are taken at even steps

Reading = tuple[float, Interval | None]  # a rank IC, and the interval for skill


def by_quantile(run: Evaluation) -> list[Interval | None]:
    """The mean outcome over the day's average, from each day's lowest forecasts to its highest."""
    paired = ~np.isnan(run.scores + run.outcomes)
    counts = paired.sum(axis=1)
    groups = 10 if counts.max() >= 20 else min(int(counts.max()), 5)
    if groups < 2:
        return []
    bars, outcomes = np.nonzero(paired)[0], run.outcomes[paired]
    excess = outcomes - (np.bincount(bars, outcomes, len(counts)) / np.maximum(counts, 1))[bars]
    cells = bars * groups + ((run.ranks[0][paired] + counts[bars] / 2) * groups // counts[bars]).astype(int)
    sums, sizes = (np.bincount(cells, x, len(counts) * groups).reshape(-1, groups).T for x in (excess, None))
    return [
        mean_interval(total[size > 0] / size[size > 0], run.horizon) for total, size in zip(sums, sizes, strict=True)
    ]


def reading(scores: Floats, outcomes: Floats, overlap: int) -> Reading | None:
    ic, terms = rank_ic(scores, outcomes)
    return None if ic is None else (ic, mean_interval(terms, overlap))


def ic_by_year(run: Evaluation) -> dict[str, Reading]:
    years = run.panel.days.astype("datetime64[Y]")
    return {
        str(year): found
        for year in np.unique(years[run.closes])
        if (found := reading(run.scores[years == year], run.outcomes[years == year], run.horizon))
    }


def ic_by_horizon(run: Evaluation) -> dict[str, Reading]:
    scored, accuracy = ~np.isnan(run.scores), run.accuracy
    step = 1 + int(scored.sum()) // MOST_PAIRS
    bars = np.flatnonzero(scored.any(axis=1))[::step]
    found = {
        horizon: reading(run.scores[bars], run.outcomes_after(horizon)[bars], -(-horizon // step))
        for horizon in HORIZONS
        if horizon != run.horizon and horizon < len(scored)
    }
    found[run.horizon] = None if accuracy.rank_ic is None else (accuracy.rank_ic, accuracy.skill)
    return {str(horizon): ic for horizon in sorted(found) if (ic := found[horizon])}


def monthly_returns(run: Evaluation) -> pd.DataFrame:
    """A row for each year. The columns are the months from 1, and then the whole year."""
    days = pd.DatetimeIndex(run.panel.days[run.closes[1:]])
    growth = pd.Series(1 + returns_of(run.daily_equity), days)
    months = growth.groupby([days.year, days.month]).prod().unstack().reindex(columns=range(1, 13))
    return months.assign(year=growth.groupby(days.year).prod()) - 1


def unfilled(run: Evaluation) -> pd.DataFrame:
    """For each reason and status, how many orders met it."""
    troubled = run.orders[run.orders["status"] != "filled"]
    counts = troubled.groupby(["reason", "status"])["order"].nunique()
    return counts.sort_values(ascending=False, kind="stable").reset_index(name="orders")
