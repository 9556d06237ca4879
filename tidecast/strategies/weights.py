"""The scores are the targets."""

from typing import Literal

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.strategies.contract import State, Strategy


class Weights(Strategy):
    """A symbol without a score is held as it is; a score of 0 sells it."""

    name: Literal["weights"] = "weights"

    @staticmethod
    @compiled()
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        return forecasts
