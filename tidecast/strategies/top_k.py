"""Hold the k best, and replace at most `drop` of them a day."""

from typing import Literal

import numpy as np
from pydantic import Field

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, Strategy


class TopK(Strategy):
    """A holding without a score keeps its slot. Ties go to what is held, and then to the first symbol."""

    name: Literal["top-k"] = "top-k"
    k: int = Field(10, ge=1, le=100_000)
    drop: int | None = Field(None, ge=0, le=100_000)

    def state(self) -> Floats:
        return np.array([self.k, self.k if self.drop is None else self.drop], float)

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: Floats) -> Floats:
        k, drop = int(state[0]), int(state[1])
        targets = np.full(len(forecasts), HOLD)
        ranking = np.argsort(-forecasts, kind="mergesort")
        owned = [i for i in ranking if holdings[i] > 0 and not np.isnan(forecasts[i])]
        others = [i for i in ranking if holdings[i] == 0 and not np.isnan(forecasts[i])]
        slots, cash = k, 1.0
        for weight in holdings:
            slots -= weight > 0
            cash -= weight

        # Sell the worst holding while there are too many, or while the next in line beats it.
        for i in owned[::-1][:drop]:
            if slots >= len(others) or (slots >= 0 and forecasts[others[slots]] <= forecasts[i]):
                break
            targets[i] = 0
            slots += 1
            cash += holdings[i]
        buys = others[: max(slots, 0)]
        for i in buys:
            targets[i] = min(1 / k, max(cash, 0) / len(buys))
        return targets
