"""Forecasts of the next close by several models, on the same days, beside the forecast of no change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tidecast.analysis.significance import p_value
from tidecast.market.rules import Dates, Floats

NO_CHANGE = "no change"
# Each is the mean of a daily loss, or the root of that: whether it is relative, and whether it is squared.
MEASURES = {"MAE": (False, False), "RMSE": (False, True), "MAPE": (True, False), "RMSPE": (True, True)}


class Entry(NamedTuple):
    forecasts: Floats  # (run, day)
    net_return: float | None = None  # of trading the mean forecast, after costs
    verdict: str | None = None


@dataclass(frozen=True)
class Comparison:
    title: str
    measure: str  # the one that its tests use
    dates: Dates
    closes: Floats
    entries: dict[str, Entry]  # NO_CHANGE among them
    held_return: float  # of buying and holding

    def by(self, measure: str) -> Self:
        return replace(self, measure=measure)

    def losses(self, label: str) -> Floats:
        relative, squared = MEASURES[self.measure]
        errors = (self.entries[label].forecasts - self.closes) / (self.closes if relative else 1)
        return np.asarray(np.abs(errors) ** (2 if squared else 1))

    def errors(self, label: str) -> Floats:
        """Of each run. Infinite for one that diverged."""
        means = self.losses(label).mean(axis=1)
        return np.where(np.isnan(means), np.inf, np.sqrt(means) if MEASURES[self.measure][1] else means)

    def error(self, label: str) -> float:
        return float(self.errors(label).mean())

    def best(self, labels: Iterable[str]) -> str:
        return min(labels, key=self.error)

    def diebold_mariano(self, first: str, second: str) -> float | None:
        """The p-value that they are equally accurate, from each day's loss over the runs."""
        return p_value(self.losses(first).mean(axis=0) - self.losses(second).mean(axis=0))

    def row(self, label: str) -> dict[str, Any]:
        entry = self.entries[label]
        with np.errstate(invalid="ignore", divide="ignore"):
            correlation = np.mean([np.corrcoef(run, self.closes)[0, 1] for run in entry.forecasts])
        return {
            "model": label,
            **{measure.lower(): self.by(measure).error(label) for measure in MEASURES},
            "correlation": correlation,
            "ratio_to_no_change": self.error(label) / self.error(NO_CHANGE),
            "p_against_no_change": self.diebold_mariano(label, NO_CHANGE),
            "net_return": entry.net_return,
            "verdict": entry.verdict,
        }

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([self.row(label) for label in self.entries])
