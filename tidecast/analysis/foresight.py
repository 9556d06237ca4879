"""Tells of leaks in what was made elsewhere, and so cannot be rerun: it knows too much, or fits the whole series."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tidecast.analysis.significance import mean_interval
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats

HORIZONS = (1, 5, 20)
# Correlations with the next bar's return that nothing honest reaches, for a figure on every bar and for rare events.
DENSE, SPARSE = 0.15, 0.35
MARGINS = 2.2  # times the 95% margin, since one audit makes many such tests
LEAST_ROWS, MOST_CELLS = 30, 200_000
EXACT = 1e-6


class Foresight(NamedTuple):
    correlation: float
    horizon: int

    def __str__(self) -> str:
        return (
            f"its rank correlation with the return of the next {self.horizon} bar{'s' * (self.horizon > 1)} is "
            f"{abs(self.correlation):.2f} beyond what past prices tell"
        )


@dataclass(frozen=True)
class Hindsight:
    """The returns that came after each bar, and those that came before."""

    panel: Panel

    @cached_property
    def past(self) -> list[Floats]:
        close = pd.DataFrame(self.panel.adjusted_close)
        moves = [(close / close.shift(back) - 1).to_numpy() for back in (1, 2, 5, 10, 20, 60)]
        return [*moves, self.panel.close / self.panel.fill_price - 1]

    @cached_property
    def outcomes(self) -> dict[int, Floats]:
        return {bars: self.panel.forward_returns(bars) for bars in HORIZONS if len(self.panel.dates) > bars + 1}

    def foresight(self, values: Floats, bound: float, *known: Floats) -> Foresight | None:
        """The first horizon at which `values` tell more than `bound` allows, beyond the past and what is `known`."""
        for horizon, outcomes in self.outcomes.items():
            bars, columns = np.nonzero(np.isfinite(values) & np.isfinite(outcomes))
            if len(bars) < LEAST_ROWS:
                continue
            cells = bars[:: len(bars) // MOST_CELLS + 1], columns[:: len(bars) // MOST_CELLS + 1]
            table = pd.DataFrame(np.column_stack([grid[cells] for grid in (values, outcomes, *self.past, *known)]))
            ranks = table.rank(pct=True).fillna(0.5).assign(constant=1.0).to_numpy()
            ours, theirs = (ranks[:, :2] - ranks[:, 2:] @ np.linalg.lstsq(ranks[:, 2:], ranks[:, :2])[0]).T
            if min(ours.std(), theirs.std()) < EXACT:
                continue
            # By bar, since symbols move together.
            terms = np.bincount(np.unique(cells[0], return_inverse=True)[1], ours * theirs)
            found = mean_interval(terms * len(terms) / np.sqrt((ours @ ours) * (theirs @ theirs)), horizon)
            if found and abs(found.estimate) > max(bound * horizon**0.25, MARGINS * (found.high - found.estimate)):
                return Foresight(found.estimate, horizon)
        return None

    def leak_in(self, column: Floats) -> str | None:
        """A smoothed price shows its hand in its changes, or in its distance from the close."""
        panel = self.panel
        if fitted := whole_series_fit(column, panel):
            return fitted
        forms = [column, np.diff(column, axis=0, prepend=np.nan), column / panel.close, column / panel.adjusted_close]
        if not len(panel.ex_ratios[0]):
            forms.pop()
        return next((str(found) for form in forms if (found := self.foresight(form, DENSE))), None)


def whole_series_fit(column: Floats, panel: Panel) -> str | None:
    """A scaler or a least-squares curve leaves exact marks on the series that it was fitted to."""
    present = panel.traded & np.isfinite(column)
    prices = np.stack([panel.close, panel.adjusted_close, np.log(panel.close), np.log(panel.adjusted_close)])
    found = [
        mark_of(column[rows, place], prices[:, rows, place])
        for place, rows in enumerate(present.T)
        if rows.sum() >= LEAST_ROWS
    ]
    for mark in filter(None, dict.fromkeys(found)):
        if found.count(mark) > len(found) / 2:
            return mark
    # Scaled across symbols day by day, a column has the same marks on every day, and is honest.
    first = int(np.argmax(present.sum(axis=1)))
    daily = column[first, present[first]]
    by_day = len(daily) > 1 and (abs(daily.mean()) < 1e-3 * daily.std() or (daily.min(), daily.max()) == (0, 1))
    return None if by_day or present.sum() < LEAST_ROWS else mark_of(column[present], prices[:, present])


def mark_of(values: Floats, prices: Floats) -> str | None:
    tolerance = EXACT * values.std()
    if len(np.unique(values)) < max(LEAST_ROWS, len(values) ** 0.5):
        return None  # a flag or a count may hit any figure by chance
    if abs(values.mean()) < tolerance and abs(values.std() - 1) < 1 / len(values) + EXACT:
        return "its mean is exactly 0 and its spread 1, so it was scaled on the whole series"
    ends = [np.abs(values - end) < tolerance for end in (values.min(), values.max())]
    if np.allclose([values.min(), values.max()], [0, 1], atol=EXACT) and max(map(np.sum, ends)) <= 2:
        return "it runs from exactly 0 to exactly 1, so it was scaled on the whole series"
    rests = prices - values
    centred = np.abs(rests.mean(axis=1)) < EXACT * rests.std(axis=1)
    orthogonal = np.abs(rests @ (values - values.mean())) / len(values) < 100 * tolerance * rests.std(axis=1)
    if (centred & orthogonal).any():
        return "it is an exact least-squares fit to the whole series of closes, as a Fourier or trend curve is"
    return None
