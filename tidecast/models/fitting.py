"""One model on one table: its fits with their scalers and chosen features, and its forecasts from them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats, Mask
from tidecast.models.contract import Examples, Fit, Model, Rows, Weights, Windows, found_under, named_under
from tidecast.models.dataset import Dataset, build_dataset, sources_of
from tidecast.models.preparation import fit_setup, places, prepare
from tidecast.models.ranks import by_day
from tidecast.models.scaling import Scaler
from tidecast.models.settings import Training
from tidecast.models.targets import targets_of
from tidecast.usercode import describe_failure

FAILURES = ["", "diverged", "went constant"]
TRIAL_WINDOWS = 1000
TRIED_TOGETHER, TRIED_ALONE = 256, 8


@dataclass(frozen=True)
class Fitter:
    dataset: Dataset
    model: Model
    training: Training
    usable: Rows  # the bars that end a whole window, by date and then by symbol
    setups: dict[int, Weights] = field(default_factory=dict)  # by a fit's first bar, for its seeds to share

    @property
    def gap(self) -> int:
        """Days from a decision until its label is known."""
        return 1 + (self.model.label_horizon or self.training.horizon)

    @cached_property
    def targets(self) -> Floats:
        return targets_of(self.dataset, self.model.label_kind())

    @property
    def seeds(self) -> range:
        return range(self.training.seed, self.training.seed + (self.training.seeds if self.model.takes_seed() else 1))

    def between(self, first: int, stop: int) -> Rows:
        return self.usable[slice(*np.searchsorted(self.dataset.days[self.usable], [first, stop]))]

    def training_rows(self, first: int) -> Rows:
        """Those whose label was known at the close before bar `first`."""
        rows = self.between(0, first - self.gap)
        return rows[~np.isnan(self.dataset.labels[rows])]

    @cached_property
    def day_digests(self) -> list[bytes]:
        """Of each day's features, so that all the fits together read the table once."""
        return [hashlib.sha256(self.dataset.features[rows].tobytes()).digest() for rows in by_day(self.dataset.days)]

    def digest(self, first: int) -> str:
        """Of all that a fit for bar `first` can see."""
        data, rows = self.dataset, self.training_rows(first)
        seen, digest = data.days < first, hashlib.sha256(b"".join(self.day_digests[:first]))
        for part in (data.days[seen], data.ages[seen], places(seen, rows), data.labels[rows], self.targets[rows]):
            digest.update(part.data)
        return digest.hexdigest()

    def fit(self, first: int, seeds: Sequence[int]) -> list[Fit]:
        data, model = self.dataset, self.model
        if not model.learns:
            self.check_rows_apart({}, self.between(0, first))
            return [Fit()]
        rows = self.training_rows(first)
        if first not in self.setups:
            self.setups[first] = fit_setup(data, model, rows, self.targets)
        setup, targets = self.setups[first], self.targets[rows]
        # Only earlier bars, so that no model can peek, even by mistake.
        windows = self.windows(setup, rows, data.days < first)
        plain = model.label_kind() == "return"
        labels = Scaler(*setup["label_scaler"]).scale(targets) if plain else targets.astype(np.float32)
        examples = Examples(windows, labels, data.days[rows], self.gap, targets > 0)
        with failures_of(model):
            fits = model.fit_together(examples, self.training, seeds)
            if not all(isinstance(fit, Fit) for fit in fits):
                raise TidecastError("fit must return tidecast.Fit(weights), where weights is a dict of arrays.")
            fits = [
                replace(fit, weights={name: np.asarray(array) for name, array in fit.weights.items()}) for fit in fits
            ]
        fits = [
            Fit(
                named_under("model", fit.weights)
                | named_under("insight", fit.insights)
                | {**setup, "failure": self.try_out(fit.weights, examples)},
                fit.training_windows,
            )
            for fit in fits
        ]
        if seeds[0] == self.training.seed:
            self.check_rows_apart(fits[0].weights, rows)
        return fits

    def check_rows_apart(self, weights: Weights, rows: Rows) -> None:
        """Forecasts are asked for many days at once, so whatever reaches across a batch reads later days."""
        if self.model.is_built_in() or len(rows := rows[-TRIED_TOGETHER:]) <= TRIED_ALONE:
            return
        together, alone = self.predict(weights, rows), self.predict(weights, rows[:TRIED_ALONE])
        slack = 1e-3 * np.abs(np.nan_to_num(together)).mean()
        if not np.allclose(together[:TRIED_ALONE], alone, rtol=1e-3, atol=slack, equal_nan=True):
            raise TidecastError(
                f"{self.model.name} could see the future: its forecast for a window changes with the later windows "
                "in the batch. Give torch's recurrent and attention layers batch_first=True, and in forecasting use "
                "no statistic of the batch and no random numbers."
            )

    def try_out(self, weights: Weights, examples: Examples) -> Rows:
        """On its own latest examples. Gives a place in FAILURES."""
        latest = examples[-TRIAL_WINDOWS:]
        scores = self.ask(weights, latest.windows)
        with np.errstate(over="ignore", invalid="ignore"):
            near = np.mean((scores - latest.labels) ** 2) < 4 * np.mean(latest.labels**2) + 1
        return np.array([1 if not near else 2 if scores.std() < 1e-6 else 0])

    def windows(self, setup: Weights, rows: Rows, kept: Mask) -> Windows:
        table, ends = prepare(self.dataset.features, self.model, setup, rows, kept)
        return Windows(table, ends, self.model.window, self.training.device)

    def ask(self, weights: Weights, windows: Windows) -> Floats:
        with failures_of(self.model):
            scores = np.asarray(self.model.predict(weights, windows), float)
            if scores.size != len(windows):
                raise TidecastError(
                    f"predict gave {scores.shape} numbers for {len(windows)} windows. Give one for each."
                )
        return scores.ravel()

    def predict(self, weights: Weights, rows: Rows) -> Floats:
        """NaN from a fit that failed, so that it opens no positions."""
        if not len(rows) or failure_of(weights):
            return np.full(len(rows), np.nan)
        if not self.model.learns:
            return self.ask({}, Windows(self.dataset.features, rows, self.model.window))
        spanned = np.zeros(len(self.dataset.days), bool)
        for back in range(self.model.window):
            spanned[rows - back] = True
        scores = self.ask(found_under("model", weights), self.windows(weights, rows, spanned))
        returns = Scaler(*weights["label_scaler"]).unscale(np.where(np.isfinite(scores), scores, np.nan))
        return returns * (self.training.horizon / (self.gap - 1))  # a longer label's return is shared among its bars


def failure_of(weights: Weights) -> str:
    return FAILURES[int(weights["failure"][0])] if "failure" in weights else ""


@contextmanager
def failures_of(model: Model) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise TidecastError(f"{model.name} failed. {describe_failure(error)}") from error


def fitter_for(panel: Panel, model: Model, training: Training) -> Fitter:
    horizon, ranked = model.label_horizon or training.horizon, model.learns and model.scaler == "rank"
    dataset = build_dataset(panel, horizon, sources_of(model), ranked)
    usable = np.flatnonzero(dataset.ages >= model.window - 1)
    training = training.model_copy(update={"device": model.device(training)})
    return Fitter(dataset, model, training, usable[np.argsort(dataset.days[usable], kind="stable")])
