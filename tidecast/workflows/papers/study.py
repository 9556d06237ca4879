"""One symbol under a paper's protocol: one split, and the next close as the label."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np

from tidecast.analysis.comparison import NO_CHANGE, Comparison, Entry
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Examples, Features, Model, Rows, Windows
from tidecast.models.dataset import Dataset, build_dataset
from tidecast.models.features import SETS, History
from tidecast.models.jobs import side_by_side
from tidecast.models.scaling import Scaler, fit_scaler
from tidecast.models.settings import Training
from tidecast.models.walkforward import SCHEDULING, Forecasts
from tidecast.workflows.backtest import try_out
from tidecast.workflows.config import Config

LEAST_BARS = 200  # in all


@dataclass(frozen=True)
class Protocol:
    features: str  # a set
    scaling: Literal["standard", "min-max", "headroom", "whole-series"]
    test: float  # the last days: their number, or their share
    measure: str
    training: Training
    folds: int = 1  # the test days in equal parts, each forecast by a fit on all before it
    gap: int = 0  # days left out between the two


@dataclass(frozen=True)
class Study:
    """Rows are the symbol's traded bars. A forecast made on one is of the close of the next."""

    protocol: Protocol
    settings: Config  # for trading
    panel: Panel
    part: slice | None = None  # of the test days, if not all are judged

    @cached_property
    def dataset(self) -> Dataset:
        return build_dataset(self.panel, 1, list(SETS[self.protocol.features]))

    @cached_property
    def closes(self) -> Floats:
        return History(self.panel, 0).close

    @cached_property
    def tested(self) -> Rows:
        count, test = len(self.closes), self.protocol.test
        days = round(test * count if test < 1 else test)
        if count < max(LEAST_BARS, 1.05 * days):
            raise TidecastError(f"{self.panel.symbols[0]} has only {count} bars in the paper's span. Give more.")
        return np.arange(count - days, count)[self.part or slice(None)] - 1

    def scaler(self, values: Floats | Features, last: int) -> Scaler:
        kind = self.protocol.scaling
        seen = values[: None if kind == "whole-series" else last + 1]
        seen = seen[self.dataset.ages[: len(seen)] >= 0]
        scaler = fit_scaler(seen, "standard" if kind == "standard" else "min-max")
        # With headroom, what was seen takes the middle half of the range.
        return Scaler(scaler.centre - scaler.spread / 2, 2 * scaler.spread) if kind == "headroom" else scaler

    def forecast(self, model: Model, training: Training, seed: int) -> Floats:
        folds = np.array_split(self.tested, self.protocol.folds)
        return np.concatenate([self.forecast_fold(tested, model, training, seed) for tested in folds])

    def forecast_fold(self, tested: Rows, model: Model, training: Training, seed: int) -> Floats:
        features, last = self.dataset.features, int(tested[0]) - self.protocol.gap
        table, prices = self.scaler(features, last).scale(features), self.scaler(self.closes, last)
        rows, known = np.flatnonzero(self.dataset.ages[:last] >= model.window - 1), table[: last + 1]
        labels = prices.scale(self.closes[rows + 1])
        examples = Examples(Windows(known, rows, model.window, training.device), labels, rows, gap=1)
        digest = hashlib.sha256(known.tobytes() + labels.tobytes()).hexdigest()
        key = "paper", digest, model.identity(), training.model_dump(exclude=SCHEDULING), seed
        (fit,), _ = cache.fetch([key], partial(model.fit_together, examples, training, [seed]))
        return prices.unscale(model.predict(fit.weights, Windows(table, tested, model.window, training.device)))

    def compare(self, title: str, models: Mapping[str, Model]) -> Comparison:
        training = self.protocol.training
        training = training.model_copy(update={"device": max(model.device(training) for model in models.values())})
        jobs = [
            partial(self.forecast, model, training, seed) for model in models.values() for seed in range(training.seeds)
        ]
        runs = np.array(list(side_by_side(jobs, len(jobs), training, title)))
        return self.judge(title, dict(zip(models, np.split(runs, len(models)), strict=True)))

    def judge(self, title: str, forecasts: Mapping[str, Floats]) -> Comparison:
        """Each is (run, day)."""
        before, closes = self.closes[self.tested], self.closes[self.tested + 1]
        entries = {NO_CHANGE: Entry(before[None])} | {label: self.traded(runs) for label, runs in forecasts.items()}
        dates = self.panel.dates[self.dataset.days[self.tested + 1]]
        return Comparison(title, self.protocol.measure, dates, closes, entries, closes[-1] / before[0] - 1)

    def traded(self, runs: Floats) -> Entry:
        """Long from the next open while a rise is forecast, and otherwise flat."""
        if not np.isfinite(runs).all():
            return Entry(runs)
        scores = np.full((1, *self.panel.close.shape), np.nan)
        scores[0, self.dataset.days[self.tested], 0] = runs.mean(axis=0) / self.closes[self.tested] - 1
        if self.part:
            scores[0, self.dataset.days[self.tested[-1] + 1], 0] = 0  # to sell, since the bars go on
        result = try_out(self.settings, self.panel, Forecasts(scores), ("Buy and hold", self.panel), [])
        return Entry(runs, result.evaluation.strategy.total_return, result.verdict)
