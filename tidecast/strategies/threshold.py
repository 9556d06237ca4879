"""Long while the forecast is over a threshold, else flat."""

from typing import Literal

import numpy as np
from pydantic import Field

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, State, Strategy


class Threshold(Strategy):
    """Each symbol that is scored or held has an equal slot. Within `band` of the threshold, nothing is traded."""

    name: Literal["threshold"] = "threshold"
    threshold: float = Field(default=0.0, description="the score that parts buying from selling")
    band: float = Field(0.0, ge=0, description="nothing is traded within this of the threshold")

    def memory(self, symbols: int) -> list[float]:
        return [self.threshold + self.band, self.threshold - self.band, *[HOLD] * symbols]

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        enter, leave, slots = state.memory[0], state.memory[1], 0
        for i in range(len(forecasts)):
            slots += holdings[i] > 0 or not np.isnan(forecasts[i])
        targets = state.memory[2 : 2 + len(forecasts)]  # a new array would cost more than the rest of the bar
        for i in range(len(targets)):
            buys = forecasts[i] > enter and holdings[i] == 0
            targets[i] = 0 if forecasts[i] <= leave else 1 / slots if buys else HOLD
        return targets
