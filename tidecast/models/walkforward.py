"""One pooled model over all symbols, refitted as time passes, and asked only about what it has not seen."""

import hashlib
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Examples, Fit, Model, Rows, Windows
from tidecast.models.features import Dataset, build_dataset
from tidecast.models.scaling import Scaler, fit_scaler
from tidecast.models.schedule import Fold, plan_folds
from tidecast.models.settings import Training
from tidecast.progress import progress_bar

# Which settings of [training] say when and where to fit, and leave a fit as it is.
SCHEDULING = {"test_start", "refit", "seeds", "seed", "workers"}


@dataclass(frozen=True)
class Forecasts:
    by_seed: Floats  # (seed, date, symbol); NaN where there is no forecast
    training_windows: int = 0
    trained: int = 0
    cached: int = 0

    @property
    def scores(self) -> Floats:
        return np.asarray(sum(self.by_seed) / len(self.by_seed))


@dataclass(frozen=True)
class Walk:
    dataset: Dataset
    model: Model
    training: Training
    usable: Rows  # the bars that end a whole window, by date and then by symbol

    @property
    def gap(self) -> int:
        """Days from a decision until its label is known."""
        return 1 + self.training.horizon

    def between(self, first: int, stop: int) -> Rows:
        return self.usable[slice(*np.searchsorted(self.dataset.days[self.usable], [first, stop]))]

    def training_rows(self, fold: Fold) -> Rows:
        """Those whose label was known at the close before the fold."""
        rows = self.between(0, fold.first - self.gap)
        return rows[~np.isnan(self.dataset.labels[rows])]

    def digest(self, fold: Fold) -> str:
        """Of all that the fold's fits can see."""
        data, rows = self.dataset, self.training_rows(fold)
        digest = hashlib.sha256()
        for part in (data.features[data.days < fold.first], data.labels[rows], data.days[rows], data.ages[rows]):
            digest.update(part.data)
        return digest.hexdigest()

    def fit(self, fold: Fold, seed: int) -> Fit:
        """The model's fit, with the scalers that go with it."""
        data, rows = self.dataset, self.training_rows(fold)
        features, labels = fit_scaler(data.features[rows], self.model.scaler), fit_scaler(data.labels[rows])
        windows = Windows(features.scale(data.features), rows, self.model.window)
        examples = Examples(windows, labels.scale(data.labels[rows]), data.days[rows], self.gap)
        fit = self.model.fit(examples, self.training, seed)
        if not all(np.isfinite(weights).all() for weights in fit.weights.values()):
            raise TidecastError(f"{self.model.name} diverged in training. Lower training.learning_rate.")
        scalers = {"feature_scaler": np.array(features), "label_scaler": np.array(labels)}
        return Fit(fit.weights | scalers, fit.training_windows)

    def predict(self, fit: Fit, rows: Rows) -> Floats:
        features = Scaler(*fit.weights["feature_scaler"]).scale(self.dataset.features)
        scaled = self.model.predict(fit.weights, Windows(features, rows, self.model.window))
        return Scaler(*fit.weights["label_scaler"]).unscale(scaled)

    def forecast(self, fold: Fold, digest: str, member: int) -> tuple[int, Rows, Floats, int, bool]:
        """One member of the ensemble on one fold: its rows, scores, training windows, and whether cached."""
        rows, seed = self.between(fold.first, fold.stop), self.training.seed + member
        if not self.model.learns:
            return member, rows, self.model.predict({}, Windows(self.dataset.features, rows, 1)), 0, False
        path = cache.path_for(digest, self.model.model_dump(), self.training.model_dump(exclude=SCHEDULING), seed)
        stored = cache.load(path)
        fit = stored or self.fit(fold, seed)
        if not stored:
            cache.store(path, fit)
        return member, rows, self.predict(fit, rows), fit.training_windows, stored is not None


def start_walk(panel: Panel, model: Model, training: Training) -> Walk:
    dataset = build_dataset(panel, training.horizon)
    usable = np.flatnonzero(dataset.ages >= (model.window - 1 if model.learns else 0))
    training = training.model_copy(update={"device": model.device(training)})
    return Walk(dataset, model, training, usable[np.argsort(dataset.days[usable], kind="stable")])


def walk_forward(panel: Panel, model: Model, training: Training) -> Forecasts:
    walk = start_walk(panel, model, training)
    folds = plan_folds(panel.dates, training)
    if model.learns and len(walk.training_rows(folds[0])) < 2:
        raise TidecastError(
            f"There is nothing to learn from before {panel.dates[folds[0].first]}: the bars start on "
            f"{panel.dates[0]}, and a window takes {model.window}. Set training.test_start to a later date."
        )
    members = training.seeds if model.seeded else 1
    # The longest fits go first, so that no core waits for one at the end.
    digests = ((fold, walk.digest(fold)) for fold in reversed(folds))
    jobs = (delayed(walk.forecast)(fold, digest, member) for fold, digest in digests for member in range(members))
    pool = Parallel(training.workers or -1, backend="threading", return_as="generator_unordered")

    by_seed = np.full((members, *panel.close.shape), np.nan)
    fits = len(folds) * members
    training_windows = cached = 0
    # One BLAS thread a fit: its sums then come out the same on any number of cores.
    with threadpool_limits(1, "blas"), progress_bar(f"Fitting {model.name}", fits) as advance:
        for member, rows, scores, windows, was_cached in pool(jobs):
            by_seed[member, walk.dataset.days[rows], walk.dataset.columns[rows]] = scores
            training_windows += windows
            cached += was_cached
            advance()
    return Forecasts(by_seed, training_windows, fits - cached if model.learns else 0, cached)
