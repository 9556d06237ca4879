"""A user's strategy: a `decide` function, a class with such a method, or a `backtrader.Strategy`."""

import inspect
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numba.extending import is_jitted

from tidecast.errors import TidecastError
from tidecast.strategies.contract import Overlays, Policy, Strategy
from tidecast.usercode import describe_failure


@dataclass(frozen=True)
class UserStrategy:
    name: str  # file.py:Name
    kind: Any
    parameters: dict[str, Any]
    overlays: Overlays

    def policy(self, symbols: int) -> Policy:
        """A class starts afresh for each run."""
        if not isinstance(self.kind, type):
            decide = partial(self.kind, **self.parameters) if self.parameters else self.kind
            return Policy(decide, np.zeros(symbols), self.overlays)
        try:
            strategy = self.kind(**self.parameters)
            has_memory = inspect.ismethod(getattr(strategy, "memory", None))
            memory = np.array(strategy.memory(symbols), float).ravel() if has_memory else np.zeros(symbols)
        except Exception as error:
            raise TidecastError(f"{self.name} cannot be set up. {describe_failure(error)}") from error
        return Policy(strategy.decide, memory, self.overlays)


def is_backtrader(kind: Any) -> bool:
    if "backtrader" not in sys.modules:
        return False
    from tidecast.engine.cerebro.run import is_strategy

    return is_strategy(kind)


def is_native(strategy: Strategy | UserStrategy) -> bool:
    """Whether it is the user's own `backtrader.Strategy`."""
    return isinstance(strategy, UserStrategy) and is_backtrader(strategy.kind)


def parameters_of(kind: Any) -> list[str]:
    """The keys that it takes from [strategy]."""
    if is_backtrader(kind):
        from tidecast.engine.cerebro import run

        return run.parameters_of(kind)
    if not (hasattr(kind, "decide") if isinstance(kind, type) else inspect.isfunction(kind) or is_jitted(kind)):
        raise TidecastError(
            f"{kind!r} is not a strategy. Give a function decide(forecasts, holdings, state), a class with such a "
            "method, or a class derived from backtrader.Strategy."
        )
    names = [
        name
        for name, p in inspect.signature(kind).parameters.items()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    if not isinstance(kind, type):
        return names[3:]
    return [name for name in names if not (issubclass(kind, Overlays) and name in Overlays.model_fields)]
