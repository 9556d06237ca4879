"""One pooled model over all symbols, refitted as time passes, and asked only about what it has not seen."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Fit, Model, Weights, found_under
from tidecast.models.fitting import Fitter, failure_of, fitter_for
from tidecast.models.schedule import Fold, plan_folds
from tidecast.models.settings import Training
from tidecast.progress import progress_bar

Answer = TypeVar("Answer")

# Which settings of [training] say when and where to fit, and leave a fit as it is.
SCHEDULING = {"test_start", "refit", "seeds", "seed", "workers"}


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


def side_by_side(jobs: Iterable[Callable[[], Answer]], count: int, training: Training, title: str) -> Iterator[Answer]:
    """Each on one thread, so that its sums come out the same on any number of cores. A GPU takes one at a time."""
    pool = Parallel(
        1 if training.device == "cuda" else training.workers or -1, backend="threading", return_as="generator"
    )

    def alone(job: Callable[[], Answer]) -> Answer:
        if torch := sys.modules.get("torch"):
            getattr(torch, "set_num_threads", id)(1)  # another thread may still be importing it
        return job()

    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else None
    try:
        with threadpool_limits(1), progress_bar(title, count) as advance:
            for answer in pool(delayed(alone)(job) for job in jobs):
                yield answer
                advance()
    finally:
        if threads:
            sys.modules["torch"].set_num_threads(threads)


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

    def work(fold: Fold, digest: str, seeds: Sequence[int]) -> list[tuple[Fold, int, Fit, Floats, bool]]:
        keys = [(digest, *settings, seed) for seed in seeds] if reuse and model.learns else []
        fits, cached = cache.fetch(keys, partial(fitter.fit, fold.first, seeds))
        rows = fitter.between(fold.first, fold.stop)
        return [
            (fold, seed, fit, fitter.predict(fit.weights, rows), cached) for seed, fit in zip(seeds, fits, strict=True)
        ]

    teams = [list(fitter.seeds)] if training.device == "cuda" else [[seed] for seed in fitter.seeds]
    # The longest fits go first, so that no core waits for one at the end.
    digests = ((fold, fitter.digest(fold.first)) for fold in reversed(folds))
    jobs = (partial(work, fold, digest, seeds) for fold, digest in digests for seeds in teams)
    for answers in side_by_side(jobs, len(folds) * len(teams), training, f"Fitting {model.name}"):
        yield from answers


def walk_part(panel: Panel, model: Model, training: Training, reuse: bool) -> Forecasts:
    fitter = fitter_for(panel, model, training)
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
    return combined([(share, walk_part(panel, part, training, reuse)) for share, part in model.parts()])
