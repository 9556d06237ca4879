"""How dear trading could be, and how accurate the forecast must be, for the strategy to break even."""

from typing import NamedTuple

import numpy as np

from tidecast.analysis.performance import FLAT, returns_of
from tidecast.analysis.shortfall import Replay
from tidecast.market.rules import Floats

HALVINGS = 36


class BreakEven(NamedTuple):
    """Costs are fees and slippage, as a share of the value of each purchase or sale."""

    cost_paid: float | None = None
    cost: float | None = None  # at which the net return is zero; below zero if it loses even when trade is free
    cost_for_alpha: float | None = None  # likewise, for alpha
    rank_ic: float | None = None  # at which the positions held can expect to earn their costs
    hit_rate: float | None = None  # of a forecast with that rank IC


def break_even(replay: Replay, alpha: float | None, payoffs: Floats) -> BreakEven:
    """`alpha` is summed over the run, and `payoffs` are as `payoffs_of` gives them."""
    fills = replay.run.fills
    if fills.empty or replay.equity.min() <= 0:
        return BreakEven()
    bars = replay.bars(fills)
    traded = replay.by_bar(bars, fills["quantity"] * fills["price"])
    paid = replay.by_bar(bars, fills["fees"] + fills["slippage"])
    # What is held after a bar's fills answers the forecast of the bar before.
    earned = float((replay.weights()[1:] * payoffs[replay.first : -1]).sum())
    ic = float(paid.sum() + replay.borrowing().sum()) / earned if earned > FLAT else None
    return BreakEven(
        cost_paid=float(paid.sum() / traded.sum()),
        cost=cost_that_takes_all(returns_of(replay.equity) + paid, traded),
        cost_for_alpha=None if alpha is None else float((alpha + paid.sum()) / traded.sum()),
        rank_ic=ic,
        hit_rate=None if ic is None or ic > 1 else float(0.5 + np.arcsin(2 * np.sin(np.pi * ic / 6)) / np.pi),
    )


def cost_that_takes_all(gross: Floats, traded: Floats) -> float | None:
    """None if it is past the whole value traded, either way."""
    low, high = -1.0, 1.0
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        gains = np.log(np.maximum(1 + gross - middle * traded, FLAT)).sum() > 0
        low, high = (middle, high) if gains else (low, middle)
    return low if low > -1 and high < 1 else None


def payoffs_of(ranks: tuple[Floats, Floats], outcomes: Floats, horizon: int, axis: int) -> Floats:
    """What each holding can expect over the average in one bar, for each unit of rank IC.

    This is Grinold's rule on ranks: IC x the spread of the outcomes x the standardised forecast.
    """
    counts = np.maximum(np.isfinite(outcomes).sum(axis, keepdims=True), 1)
    forecast, outcome = (x / np.maximum(np.sqrt((x * x).sum(axis, keepdims=True) / counts), FLAT) for x in ranks)
    return np.asarray(forecast * np.nansum(outcome * outcomes, axis, keepdims=True) / counts / horizon)
