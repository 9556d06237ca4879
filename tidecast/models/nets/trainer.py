"""Epochs and early stopping, for any network on any device."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Rows, Weights, Windows
from tidecast.models.kernels.machine import Lesson
from tidecast.models.settings import VALIDATION_SHARE, Training

# Of the training examples, this share are scored after each epoch for the report, up to a most.
WATCHED_SHARE, MOST_WATCHED = 0.1, 2048


class Learner(Protocol):
    """Holds one net for each seed."""

    def learn(self, examples: Examples, orders: Sequence[Rows], lesson: Lesson) -> None:
        """For each batch, in each net's own order, one Adam step of each player."""

    def predict(self, windows: Windows) -> list[Floats]: ...

    def weights(self, member: int) -> Weights:
        """A copy, under the names of the torch module's state."""


def train(learner: Learner, examples: Examples, training: Training, lesson: Lesson, seeds: Sequence[int]) -> list[Fit]:
    """Each net keeps the epoch that did best on the latest examples or, with no patience, the last one."""
    earlier, validation = examples.split(VALIDATION_SHARE)
    stops_early = training.patience > 0 and len(earlier) > 0
    if stops_early:
        examples = earlier
    shuffles = [np.random.default_rng(seed) for seed in seeds]
    best: dict[int, tuple[float, int, Weights]] = {}
    stopped: dict[int, int] = {}
    watched = examples[:: max(round(1 / WATCHED_SHARE), -(-len(examples) // MOST_WATCHED))]
    checks = {"training_error": watched} | ({"validation_error": validation} if stops_early else {})
    curves: dict[str, list[list[float]]] = {name: [] for name in checks}  # by epoch and member
    for epoch in range(1, training.epochs + 1):
        learner.learn(examples, [shuffle.permutation(len(examples)) for shuffle in shuffles], lesson)
        for name, check in checks.items():
            curves[name].append(losses(learner, check))
        for member, loss in enumerate(curves["validation_error"][-1] if stops_early else []):
            best_loss, best_epoch, _ = best.get(member, (np.inf, 0, None))
            if member not in stopped and loss < best_loss:
                best[member] = loss, epoch, learner.weights(member)
            elif epoch - best_epoch >= training.patience:
                stopped.setdefault(member, epoch)
        if len(stopped) == len(seeds):
            break
    # Labels are centred, so 1 is the error of always forecasting their mean.
    errors = {name: np.array(curves[name]) / (np.mean(check.labels**2) or 1) for name, check in checks.items()}
    return [
        Fit(
            best[member][2] if member in best else learner.weights(member),
            stopped.get(member, epoch) * len(examples),
            {name: curve[: stopped.get(member, epoch), member] for name, curve in errors.items()},
        )
        for member in range(len(seeds))
    ]


def losses(learner: Learner, examples: Examples) -> list[float]:
    with np.errstate(over="ignore", invalid="ignore"):
        return [float(np.mean((scores - examples.labels) ** 2)) for scores in learner.predict(examples.windows)]
