"""The scores are the targets."""

from typing import Literal

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import Strategy


class Weights(Strategy):
    """A symbol without a score is held as it is; a score of 0 sells it."""

    name: Literal["weights"] = "weights"

    def state(self) -> Floats:
        return np.zeros(0)

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: Floats) -> Floats:
        return forecasts.copy()
