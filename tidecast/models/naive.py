"""The forecast to beat."""

from typing import ClassVar, Literal

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.settings import Training


class Naive(Model):
    """No change."""

    name: Literal["naive"] = "naive"

    learns: ClassVar[bool] = False

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        return Fit()

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        return np.zeros(len(windows))
