"""The arithmetic of the daily price limits."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.limits import OFF_TICK, OFF_TICK_SLACK
from tidecast.market.rules import Floats, Mask


@compiled()
def bounds(references: Floats, ticks: Floats, is_st: Mask, percents: Floats, inward: Mask) -> tuple[Floats, Floats]:
    """`percents` has a row for each day: the limit, and that of an ST stock."""
    lowest, highest = np.empty(references.shape), np.empty(references.shape)
    for day, column in np.ndindex(references.shape):
        reference, tick, percent = references[day, column], ticks[day, column], percents[day, int(is_st[day, column])]
        whole = np.rint(reference / tick)
        if abs(reference / tick - whole) <= OFF_TICK:
            # Whole numbers throughout: rounding floats gets one limit in 25 wrong.
            rise = np.maximum(np.floor((whole * percent + (0 if inward[day] else 50)) / 100), 1)
            fall = np.maximum(np.floor((whole * percent + (0 if inward[day] else 49)) / 100), 1)
            lowest[day, column], highest[day, column] = (whole - fall) * tick, (whole + rise) * tick
        else:
            reach = reference * (percent / 100 - OFF_TICK_SLACK)
            lowest[day, column], highest[day, column] = reference - reach, reference + reach
    return lowest, highest
