"""Arithmetic on long runs of times. NumPy's own minds the calendar and NaT, and takes several times as long."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.market.rules import Dates

DAY = 86_400
TICKS_A_DAY = {"D": 1, "s": DAY, "ms": DAY * 10**3, "us": DAY * 10**6, "ns": DAY * 10**9}


def in_unit(moments: Dates, unit: str) -> Dates:
    """As `astype`, for moments with no NaT. They are not copied if they are in that unit already."""
    have, want, ticks = TICKS_A_DAY[np.datetime_data(moments.dtype)[0]], TICKS_A_DAY[unit], moments.view(np.int64)
    if have == want:
        return moments
    return (ticks // (have // want) if have > want else ticks * (want // have)).view(f"datetime64[{unit}]")


def distinct_moments(moments: Dates) -> tuple[NDArray[np.intp], Dates]:
    """Which each is, and the distinct ones in order. Most files are in order of time, and need no hashing."""
    ticks = moments.view(np.int64)
    if (later := ticks[1:] > ticks[:-1]).all():
        return np.arange(len(ticks)), moments
    if (ticks[1:] >= ticks[:-1]).all():
        starts = np.append(0, np.flatnonzero(later) + 1)
        return np.arange(len(starts)).repeat(np.diff(starts, append=len(ticks))), moments[starts]
    turns, distinct = pd.factorize(ticks, size_hint=2**14)
    order = np.argsort(distinct)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks[turns], distinct[order].view(moments.dtype)


def latest_bars(dates: Dates, moments: Dates) -> NDArray[np.intp]:
    """For each moment, the last of `dates` that is no later; -1 before the first. Both are in one unit."""
    dates, moments = dates.view(np.int64), moments.view(np.int64)
    return np.arange(len(dates)) if np.array_equal(dates, moments) else np.searchsorted(dates, moments, "right") - 1
