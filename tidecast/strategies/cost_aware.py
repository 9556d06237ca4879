"""Trade only where the forecast gain beats the cost of trading."""

from typing import Literal

import numpy as np
from pydantic import Field

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, State, Strategy
from tidecast.strategies.ranking import best_first, round_trips


class CostAware(Strategy):
    """The forecasts must be returns. There are `k` equal slots, or one for each symbol that is scored or held."""

    name: Literal["cost-aware"] = "cost-aware"
    k: int | None = Field(None, ge=1, le=100_000, description="equal slots; one for each symbol if left out")
    margin: float = Field(1.0, ge=0, le=1000, description="how many times a gain must cover its cost")

    def memory(self, symbols: int) -> list[float]:
        return [self.k or 0, self.margin]

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        k = int(state.memory[0]) or max(int(np.sum((holdings > 0) | ~np.isnan(forecasts))), 1)
        hurdles = state.memory[1] * round_trips(state, k)
        targets, ranking = np.full(len(forecasts), HOLD), best_first(forecasts)
        slots, cash = k - np.sum(holdings > 0), 1 - holdings.sum()

        owned = []
        for i in ranking:
            # To step aside from a fall costs the sale alone.
            if holdings[i] > 0 and forecasts[i] < -hurdles[i] / 2:
                targets[i], slots, cash = 0, slots + 1, cash + holdings[i]
            elif holdings[i] > 0:
                owned.append(i)
        for i in ranking:
            if holdings[i] != 0 or forecasts[i] <= hurdles[i]:
                continue
            if slots <= 0 and len(owned) and forecasts[i] - forecasts[owned[-1]] > hurdles[i]:
                worst = owned.pop()
                targets[worst], slots, cash = 0, slots + 1, cash + holdings[worst]
            if slots > 0 and cash > 0:
                targets[i] = min(1 / k, cash)
                slots, cash = slots - 1, cash - targets[i]
        return targets
