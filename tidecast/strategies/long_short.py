"""Long the k best and short the k worst, for the same money on each side."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, State, Strategy
from tidecast.strategies.ranking import best_first

DRIFT = 0.25  # a holding is left alone within this share of its size


class LongShort(Strategy):
    """A holding without a score keeps its slot. Where the two ends have the same score, neither is taken."""

    name: Literal["long-short"] = "long-short"
    k: int = Field(10, ge=1, le=100_000, description="symbols on each side")
    gross: float = Field(1.0, gt=0, le=10, description="long plus short, over equity")

    shorts: ClassVar[bool] = True

    def memory(self, symbols: int) -> list[float]:
        return [self.k, self.gross / (2 * self.k)]

    def notes(self, symbols: int) -> list[str]:
        return [f"strategy.k is more than half the {symbols} symbols, so some slots stay in cash."] * (
            2 * self.k > symbols
        )

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        k, size = int(state.memory[0]), state.memory[1]
        unscored, ranking = np.isnan(forecasts), best_first(forecasts)
        targets = np.where(unscored, HOLD, 0.0)
        longs, shorts = k - np.sum(holdings[unscored] > 0), k - np.sum(holdings[unscored] < 0)
        for place in range(len(ranking) // 2):
            best, worst = ranking[place], ranking[-1 - place]
            if forecasts[best] > forecasts[worst]:
                targets[best] = size if place < longs else 0
                targets[worst] = -size if place < shorts else 0
        for i in ranking:
            if abs(holdings[i] - targets[i]) < DRIFT * abs(targets[i]):
                targets[i] = HOLD
        return targets
