"""Long while the forecast is over a threshold, else flat."""

from typing import Literal

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, Strategy


class Threshold(Strategy):
    """Each symbol that is scored or held has an equal slot. A holding is not rebalanced."""

    name: Literal["threshold"] = "threshold"
    threshold: float = 0.0

    def state(self) -> Floats:
        return np.array([self.threshold], float)

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: Floats) -> Floats:
        slots = 0
        for i in range(len(forecasts)):
            slots += holdings[i] > 0 or not np.isnan(forecasts[i])
        targets = np.full(len(forecasts), HOLD)
        for i in range(len(forecasts)):
            if forecasts[i] <= state[0]:
                targets[i] = 0
            elif forecasts[i] > state[0] and holdings[i] == 0:
                targets[i] = 1 / slots
        return targets
