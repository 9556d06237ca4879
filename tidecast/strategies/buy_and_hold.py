"""The strategy to beat: buy once, and never sell."""

from typing import Literal

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, State, Strategy


class BuyAndHold(Strategy):
    """Equal weights of the symbols scored on the first day. A purchase that is refused is tried again."""

    name: Literal["buy-and-hold"] = "buy-and-hold"

    def memory(self, symbols: int) -> list[float]:
        return [np.nan] * symbols  # the weight still to buy

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        to_buy, scored = state.memory, ~np.isnan(forecasts)
        if np.isnan(to_buy[0]) and scored.any():
            to_buy[:] = scored / scored.sum()
        to_buy[holdings != 0] = 0
        return np.where(to_buy > 0, to_buy, HOLD)
