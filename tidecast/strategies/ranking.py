"""Symbols in order of their forecasts."""

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.market.rules import Floats


@compiled()
def best_first(forecasts: Floats) -> NDArray[np.intp]:
    """Those with a score. Ties go to the first symbol."""
    scored = np.flatnonzero(~np.isnan(forecasts))
    return scored[np.argsort(-forecasts[scored], kind="mergesort")]
