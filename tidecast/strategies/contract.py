"""What a strategy is given, and what it must return."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np
from numba import float64

from tidecast.market.rules import Floats
from tidecast.section import Section

HOLD = np.nan  # the target that leaves a holding as it is; 0 sells it
DECIDE = float64[::1](float64[::1], float64[::1], float64[::1])

Decide = Callable[[Floats, Floats, Floats], Floats]


class Strategy(Section):
    """Called after each close: `decide(forecasts, holdings, state) -> targets`, compiled as `DECIDE`.

    Forecasts are NaN for a symbol without a score. Holdings and targets are shares of equity. `state` starts
    as the strategy's settings, and keeps whatever `decide` writes to it.
    """

    name: str

    @abstractmethod
    def state(self) -> Floats: ...

    @staticmethod
    @abstractmethod
    def decide(forecasts: Floats, holdings: Floats, state: Floats) -> Floats: ...
