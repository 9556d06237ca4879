"""What a strategy is given, and what it must return."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba import float64, typeof
from numpy.typing import NDArray
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.section import Section

HOLD = np.nan  # the target that leaves a holding as it is; 0 sells it
SYMBOL = "U60"


class State(NamedTuple):
    memory: Floats  # keeps whatever `decide` writes to it
    symbols: NDArray[np.str_]
    date: np.datetime64
    prices: Floats  # the last closes, adjusted for ex-dates
    costs: Floats  # taxes and slippage on buying and selling again, as a share of the value
    commission: float
    min_commission: float  # as a share of equity


# Called after each close. Forecasts are NaN for a symbol without a score. Holdings and targets are shares of equity.
Decide = Callable[[Floats, Floats, State], Floats]
SAMPLE = State(np.zeros(1), np.zeros(1, SYMBOL), np.datetime64(0, "s"), np.zeros(1), np.zeros(1), 0.0, 0.0)
DECIDE = float64[::1](float64[::1], float64[::1], typeof(SAMPLE))


class Overlays(Section):
    """The engine lays these over any strategy."""

    max_weight: float | None = Field(None, gt=0, le=10, description="the most of equity in one symbol, as a fraction")
    target_volatility: float | None = Field(
        None, gt=0, le=5, description="the yearly volatility that holdings are scaled down to, as a fraction"
    )
    volatility_window: int = Field(60, ge=5, le=10_000, description="bars that the volatility is measured over")
    stop_loss: float | None = Field(
        None, gt=0, lt=1, description="a stop on each position, this fraction from its mean entry price"
    )
    trailing_stop: float | None = Field(
        None, gt=0, lt=1, description="a stop this fraction from the best close since the entry"
    )
    take_profit: float | None = Field(
        None, gt=0, le=100, description="a limit order on each position, this fraction from its mean entry price"
    )


class Policy(NamedTuple):
    """A strategy as the engine runs it."""

    decide: Callable[..., Any]
    memory: Floats
    overlays: Overlays


class Strategy(Overlays):
    """A built-in one: its settings, and a compiled `decide` that finds them at the start of its memory."""

    name: str = Field(description="a built-in strategy, my_file.py:Mine or an import path")

    shorts: ClassVar[bool] = False

    def policy(self, symbols: int) -> Policy:
        return Policy(self.decide, np.array(self.memory(symbols), float), self)

    def notes(self, symbols: int) -> list[str]:
        """On settings that do not suit that many symbols."""
        return []

    def memory(self, symbols: int) -> list[float]:
        return []

    @staticmethod
    @abstractmethod
    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats: ...
