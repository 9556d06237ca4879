"""Symbols in order of their forecasts, and what it costs to act on that order."""

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import State


@compiled()
def best_first(forecasts: Floats) -> NDArray[np.intp]:
    """Those with a score. Ties go to the first symbol."""
    scored = np.flatnonzero(~np.isnan(forecasts))
    return scored[np.argsort(-forecasts[scored], kind="mergesort")]


@compiled()
def round_trips(state: State, slots: int) -> Floats:
    """The cost of buying and selling one slot of each symbol, as a share of its value."""
    return state.costs + 2 * max(state.commission, state.min_commission * slots)
