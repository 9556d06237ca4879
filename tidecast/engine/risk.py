"""Position caps and volatility targeting, laid over any strategy's targets."""

from dataclasses import dataclass

import numpy as np

from tidecast.compiled import compiled, lean
from tidecast.engine.blotter import find
from tidecast.engine.books import Books
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.strategies.contract import Overlays

DRIFT = 0.1  # a holding is left alone within this share of its size, since each trade costs
FEWEST_RETURNS = 5


@dataclass(frozen=True)
class Risk:
    active: bool
    max_weight: float
    volatility: float  # the target for one bar; 0 for none
    window: int
    wanted: Floats  # the weights that the strategy would have had without that target


def open_risk(panel: Panel, overlays: Overlays, wanted: Floats) -> Risk:
    volatility = overlays.target_volatility / np.sqrt(panel.bars_a_year) if overlays.target_volatility else 0.0
    active = bool(overlays.max_weight or volatility)
    return Risk(active, overlays.max_weight or np.inf, volatility, overlays.volatility_window, wanted)


@lean
def move(adjusted: Floats, bar: int, column: int) -> float:
    change = adjusted[bar, column] / adjusted[bar - 1, column] - 1
    return 0.0 if np.isnan(change) else float(change)


@lean
def unscale(risk: Risk, holdings: Floats, adjusted: Floats, bar: int) -> None:
    """In place. A strategy that saw its scaled-down holdings would take the rest for spare cash."""
    wanted, growth = risk.wanted, 1.0
    for column in range(len(wanted)):
        growth += wanted[column] * move(adjusted, bar, column)
    for column in range(len(wanted)):
        drifted = wanted[column] * (1 + move(adjusted, bar, column)) / max(growth, 0.01)
        wanted[column] = holdings[column] = drifted if drifted * holdings[column] > 0 else holdings[column]


@compiled()
def scale_for(risk: Risk, adjusted: Floats, bar: int) -> float:
    """From the returns that today's weights would have had. It never scales up."""
    count = min(risk.window, bar)
    if count < FEWEST_RETURNS:
        return 1.0
    returns = np.zeros(count)
    for column, weight in enumerate(risk.wanted):
        for back in range(count if weight else 0):
            returns[back] += capped(risk, weight) * move(adjusted, bar - back, column)
    return float(min(risk.volatility / (returns.std() * np.sqrt(count / (count - 1))), 1.0))


@lean
def capped(risk: Risk, weight: float) -> float:
    return min(max(weight, -risk.max_weight), risk.max_weight)


@lean
def limit_risk(risk: Risk, books: Books, targets: Floats, holdings: Floats, adjusted: Floats) -> None:
    """In place."""
    wanted, scale = risk.wanted, 1.0
    for column, target in enumerate(targets):
        if not np.isnan(target):
            wanted[column] = target if books.shorting else max(target, 0.0)
        elif not risk.volatility:
            wanted[column] = holdings[column]
    if risk.volatility:
        scale = scale_for(risk, adjusted, books.bar)
    for column, position in enumerate(books.positions):
        size = scale * capped(risk, wanted[column])
        idle = find(books, position.market_order) < 0 and not np.isnan(books.tape.close[books.bar, column])
        if not np.isnan(targets[column]) or (idle and abs(holdings[column] - size) > DRIFT * abs(size)):
            targets[column] = size
