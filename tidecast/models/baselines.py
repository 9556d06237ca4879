"""The forecasts to beat, which learn nothing."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, FeatureSource, Fit, Model, Weights, Windows
from tidecast.models.settings import Training


class Rule(Model):
    features: FeatureSource | list[FeatureSource] = "return_1"

    learns: ClassVar[bool] = False

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        return Fit()


class Naive(Rule):
    """No change."""

    name: Literal["naive"] = "naive"
    window: int = Field(1, ge=1, le=1000)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        return np.zeros(len(windows))


class Reversal(Rule):
    """The opposite of the window's mean return."""

    name: Literal["reversal"] = "reversal"
    window: int = Field(5, ge=1, le=1000)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        return -np.concatenate(
            [windows[chunk].batch()[:, :, 0].astype(float).mean(axis=1) for chunk in windows.chunks()]
        )
