"""Epochs and early stopping, for any network on any device."""

from typing import Protocol

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Features, Fit, Weights, Windows
from tidecast.models.settings import Training

VALIDATION_SHARE = 0.2


class Learner(Protocol):
    def learn(self, windows: Windows, labels: Features, training: Training) -> None:
        """One Adam step on the mean squared error of each batch, in the order given."""

    def predict(self, windows: Windows) -> Floats: ...

    def weights(self) -> Weights:
        """A copy, under the names of the torch module's state."""


def train(learner: Learner, examples: Examples, training: Training, seed: int) -> Fit:
    """Keeps the epoch that did best on the latest examples or, with no patience, the last one."""
    earlier, validation = examples.split(VALIDATION_SHARE)
    stops_early = training.patience > 0 and len(earlier) > 0
    if stops_early:
        examples = earlier
    shuffle = np.random.default_rng(seed)
    best, best_loss, best_epoch = None, np.inf, 0
    for epoch in range(1, training.epochs + 1):
        order = shuffle.permutation(len(examples))
        learner.learn(examples.windows[order], examples.labels[order], training)
        if stops_early:
            loss = float(np.mean((learner.predict(validation.windows) - validation.labels) ** 2))
            if loss < best_loss:
                best, best_loss, best_epoch = learner.weights(), loss, epoch
            elif epoch - best_epoch >= training.patience:
                break
    return Fit(best or learner.weights(), epoch * len(examples))
