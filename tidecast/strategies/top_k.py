"""Hold the k best, and replace at most `drop` of them a day."""

from typing import Literal

import numpy as np
from pydantic import Field

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, State, Strategy
from tidecast.strategies.ranking import best_first, round_trips


class TopK(Strategy):
    """A holding without a score keeps its slot. Ties go to what is held, and then to the first symbol."""

    name: Literal["top-k"] = "top-k"
    k: int = Field(10, ge=1, le=100_000, description="symbols to hold")
    drop: int | None = Field(
        None, ge=0, le=100_000, description="the most holdings replaced on one bar; no limit if left out"
    )
    margin: float = Field(0.0, ge=0, le=1000, description="how many times a swap's gain must cover its cost")

    def memory(self, symbols: int) -> list[float]:
        return [self.k, self.k if self.drop is None else self.drop, self.margin]

    def notes(self, symbols: int) -> list[str]:
        return [f"strategy.k is more than the {symbols} symbols, so the spare slots stay in cash."] * (self.k > symbols)

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        k, drop = int(state.memory[0]), int(state.memory[1])
        hurdles = state.memory[2] * round_trips(state, k)
        targets = np.full(len(forecasts), HOLD)
        ranking = best_first(forecasts)
        owned = [i for i in ranking if holdings[i] > 0]
        others = [i for i in ranking if holdings[i] == 0]
        slots, cash = k, 1.0
        for weight in holdings:
            slots -= weight > 0
            cash -= weight

        # Sell the worst holding while there are too many, or while the next in line beats it by enough.
        for i in owned[::-1][:drop]:
            if slots >= len(others) or (
                slots >= 0 and forecasts[others[slots]] <= forecasts[i] + hurdles[others[slots]]
            ):
                break
            targets[i] = 0
            slots += 1
            cash += holdings[i]
        buys = others[: max(slots, 0)]
        for i in buys:
            targets[i] = min(1 / k, max(cash, 0) / len(buys))
        return targets
