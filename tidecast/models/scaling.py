"""Scalers, fitted on a training window and on nothing after it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.market.rules import Floats
from tidecast.models.contract import Features

# One crash or bad tick should not decide a fit.
CLIP = 5


class Scaler(NamedTuple):
    centre: Floats
    spread: Floats

    def scale(self, values: NDArray[Any]) -> Features:
        # What never varied in training has taught the model nothing, and stays at zero.
        gain = np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)
        scaled: Features = np.subtract(values, self.centre, dtype=np.float32, order="C")
        scaled *= gain.astype(np.float32)
        return np.clip(scaled, -CLIP, CLIP, out=scaled)

    def unscale(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre


def fit_scaler(values: NDArray[Any], kind: str = "standard") -> Scaler:
    if kind == "min-max":
        centre, spread = values.min(axis=0).astype(float), np.ptp(values, axis=0).astype(float)
    else:
        # A column at a time, since all of them in double precision would be the largest thing in a run.
        columns = (column.astype(float) for column in values.reshape(len(values), -1).T)
        centre, spread = np.array([(column.mean(), column.std()) for column in columns]).T
    return Scaler(np.atleast_1d(centre), np.atleast_1d(np.where(spread > 1e-9, spread, 0)))
