"""From the return with no frictions down to the net, one friction at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tidecast.analysis.performance import FLAT, returns_of, yearly
from tidecast.analysis.shortfall import BORROWING, LOTS, VOLUME, Frictions, Replay
from tidecast.market.rules import Floats

FRICTIONLESS, NET = "Frictionless return", "Net return"
MOST_GROWTH = 600  # as a logarithm; more would overflow


@dataclass(frozen=True)
class Waterfall:
    growths: dict[str, float]  # of 1 invested: with no frictions, and then after each in turn
    years: float
    rounding_seen: bool  # whether the lots include the rounding of targets, or only orders that were cut

    def steps(self, annual: bool = False) -> dict[str, float]:
        """The frictionless return, what each friction added to it, and their sum."""
        levels = [(yearly(growth, self.years) or 0) if annual else growth - 1 for growth in self.growths.values()]
        changes = [after - before for before, after in pairwise([0, *levels])]
        return dict(zip(self.growths, changes, strict=True)) | {NET: levels[-1]}

    @property
    def annual(self) -> bool:
        """Whether it is best read by the year."""
        return self.years >= 1


def build_waterfall(actual: Replay, scores: Floats, frictions: Frictions, years: float) -> Waterfall | None:
    """Each level compounds the net returns with all the frictions below it given back. A ruined account has none."""
    if actual.equity.min() <= 0:
        return None
    costs, rerun = actual.costs(frictions), frictions.in_fractions()
    ideal = Replay(actual.panel, rerun) if rerun and rerun.equity["equity"].min() > 0 else actual
    losses = ideal.delays(scores, frictions.obstacles) | costs
    if ideal is not actual:
        losses[LOTS] += before_costs(ideal, ideal.costs(frictions)) - before_costs(actual, costs)
    losses = {step: loss for step, loss in losses.items() if loss.any() or step not in (VOLUME, BORROWING)}

    returns, growth = returns_of(actual.equity), float(actual.equity[-1] / actual.equity[0])
    growths = {}
    for step, loss in reversed(losses.items()):
        growths[step], returns = growth, returns + loss
        if np.abs(loss).sum() > FLAT:
            growth = compounded(returns)
    return Waterfall({FRICTIONLESS: growth, **dict(reversed(growths.items()))}, years, ideal is not actual)


def before_costs(replay: Replay, costs: dict[str, Floats]) -> Floats:
    return np.asarray(returns_of(replay.equity) + sum(costs.values()))


def compounded(returns: Floats) -> float:
    return float(np.exp(min(np.log(np.maximum(1 + returns, FLAT)).sum(), MOST_GROWTH)))
