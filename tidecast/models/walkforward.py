"""One pooled model over all symbols, refitted as time passes, and asked only about what it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Fit, Model, Weights, found_under
from tidecast.models.fitting import Fitter, failure_of, fitter_for
from tidecast.models.jobs import side_by_side
from tidecast.models.schedule import Fold, plan_folds
from tidecast.models.settings import Training

# Which settings of [training] say when and where to fit, and leave a fit as it is.
SCHEDULING = {"test_start", "refit", "seeds", "seed", "workers", "scheduler"}


class Insight(NamedTuple):
    """What one fit tells of itself."""

    model: str
    first: int  # the bar on which it took effect
    seed: int
    arrays: Weights


@dataclass(frozen=True)
class Forecasts:
    by_seed: Floats  # (seed, date, symbol); NaN where there is no forecast
    training_windows: int = 0
    trained: int = 0
    cached: int = 0
    failures: list[str] = field(default_factory=list)
    insights: list[Insight] = field(default_factory=list)

    @property
    def scores(self) -> Floats:
        return mean_of([(1, scores) for scores in self.by_seed])


def mean_of(parts: Sequence[tuple[float, Floats]]) -> Floats:
    """Weighted, over those that have a forecast."""
    if len(parts) == 1:
        return parts[0][1]
    with np.errstate(invalid="ignore"):
        return np.asarray(
            sum(share * np.nan_to_num(x) for share, x in parts) / sum(share * ~np.isnan(x) for share, x in parts)
        )


def combined(parts: Sequence[tuple[float, Forecasts]]) -> Forecasts:
    forecasts = [part for _, part in parts]
    return Forecasts(
        mean_of([(share, part.by_seed) for share, part in parts]),
        sum(part.training_windows for part in forecasts),
        sum(part.trained for part in forecasts),
        sum(part.cached for part in forecasts),
        [failure for part in forecasts for failure in part.failures],
        [insight for part in forecasts for insight in part.insights],
    )


def fit_fold(
    fold: Fold, seeds: Sequence[int], keys: cache.Keys, known: list[Fit], fitter: Fitter
) -> tuple[list[Fit], list[Floats], bool]:
    """One job: the fits, their scores, and whether they were cached."""
    fits, cached = (known, True) if known else cache.fetch(keys, partial(fitter.fit, fold.first, seeds))
    rows = fitter.between(fold.first, fold.stop)
    return fits, [fitter.predict(fit.weights, rows) for fit in fits], cached


def fit_folds(
    panel: Panel, fitter: Fitter, folds: Sequence[Fold], reuse: bool = True
) -> Iterator[tuple[Fold, int, Fit, Floats, bool]]:
    """For each fold and seed: the fit, its scores, and whether it was cached."""
    model, training = fitter.model, fitter.training
    if model.learns and len(fitter.training_rows(folds[0].first)) < 2:
        raise TidecastError(
            f"There is nothing to learn from before {panel.dates[min(folds[0].first, len(panel.dates) - 1)]}: "
            f"the bars start on {panel.dates[0]}, and a window takes {model.window}. "
            "Set training.test_start to a later date."
        )
    settings = model.identity(), training.model_dump(exclude=SCHEDULING)
    teams = [list(fitter.seeds)] if training.device == "cuda" else [[seed] for seed in fitter.seeds]

    def plan() -> Iterator[tuple[Fold, list[int], cache.Keys, list[Fit]]]:
        # The longest fits go first, so that no core waits for one at the end.
        for fold in reversed(folds):
            digest = fitter.digest(fold.first)
            for seeds in teams:
                keys = [(digest, *settings, seed) for seed in seeds] if reuse and model.learns else []
                yield fold, seeds, keys, cache.look_up(keys)

    tasks = list(plan())
    jobs = (partial(fit_fold, *task) for task in tasks)
    answers = side_by_side(jobs, len(tasks), training, f"Fitting {model.name}", fitter)
    for (fold, seeds, keys, known), (fits, scores, cached) in zip(tasks, answers, strict=True):
        if training.scheduler and not known:
            cache.keep(keys, fits)  # the worker's cache is not this machine's
        yield from ((fold, *answer, cached) for answer in zip(seeds, fits, scores, strict=True))


def walk_part(panel: Panel, fitter: Fitter, reuse: bool) -> Forecasts:
    model, training = fitter.model, fitter.training
    by_seed = np.full((len(fitter.seeds), *panel.close.shape), np.nan)
    training_windows, cached, failures, insights = 0, [], [], []
    for fold, seed, fit, scores, was_cached in fit_folds(panel, fitter, plan_folds(panel.dates, training), reuse):
        rows = fitter.between(fold.first, fold.stop)
        by_seed[seed - training.seed, fitter.dataset.days[rows], fitter.dataset.columns[rows]] = scores
        training_windows += fit.training_windows
        cached += [was_cached] * model.learns
        insights.append(Insight(model.name, fold.first, seed, found_under("insight", fit.weights)))
        if failure := failure_of(fit.weights):
            failures.append(f"{model.name} for {panel.days[fold.first]}, seed {seed}, {failure}")
    return Forecasts(by_seed, training_windows, cached.count(False), cached.count(True), sorted(failures), insights)


def walk_forward(panel: Panel, model: Model, training: Training, reuse: bool = True) -> Forecasts:
    """Without `reuse`, no fit is taken from the cache or left in it."""
    parts = model.parts()
    return combined([(share, walk_part(panel, fitter_for(panel, part, training), reuse)) for share, part in parts])
