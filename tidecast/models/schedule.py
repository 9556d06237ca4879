"""When models are refitted. The dates hang on the calendar, so more data never moves them."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from tidecast.errors import TidecastError
from tidecast.market.panel import is_intraday
from tidecast.market.rules import Dates
from tidecast.models.settings import Training

MONTHS = {"yearly": 12, "quarterly": 3, "monthly": 1}


@dataclass(frozen=True)
class Fold:
    """Fitted on the days before `first`; forecasts from `first` up to `stop`."""

    first: int
    stop: int


def first_test_date(dates: Dates, training: Training) -> date:
    """By default, the start of the month two years after the first bar; for intraday bars, 30 days after it."""
    start = dates[0].astype("datetime64[D]") + 30 if is_intraday(dates) else dates[0].astype("datetime64[M]") + 24
    default: date = start.astype("datetime64[D]").item()
    return training.test_start or default


def periods_of(dates: Dates, training: Training) -> NDArray[np.int64]:
    """A refit is due where this changes."""
    return (
        dates.astype("datetime64[M]").astype(np.int64) // MONTHS[training.refit]
        if training.refit in MONTHS
        else np.zeros(len(dates), np.int64)
    )


def plan_folds(dates: Dates, training: Training) -> list[Fold]:
    start = first_test_date(dates, training)
    first = int(np.searchsorted(dates, np.datetime64(start)))
    if first == len(dates):
        raise TidecastError(
            f"The bars run from {dates[0]} to {dates[-1]}, and the test would start on {start}. "
            f"Set training.test_start to an earlier date, such as {dates[len(dates) // 2].astype('datetime64[D]')}."
        )
    firsts = [first, *(first + 1 + np.flatnonzero(np.diff(periods_of(dates[first:], training)))).tolist()]
    return [Fold(*span) for span in zip(firsts, [*firsts[1:], len(dates)], strict=True)]
