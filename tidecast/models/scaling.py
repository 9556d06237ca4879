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
        scaled: Features = (values.astype(np.float32, copy=False) - self.centre.astype(np.float32)) * gain.astype(
            np.float32
        )
        return np.clip(scaled, -CLIP, CLIP, out=scaled)

    def unscale(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre


def fit_scaler(values: NDArray[Any], kind: str = "standard") -> Scaler:
    values = values.astype(float)
    if kind == "min-max":
        centre, spread = values.min(axis=0), np.ptp(values, axis=0)
    else:
        centre, spread = values.mean(axis=0), values.std(axis=0)
    return Scaler(np.atleast_1d(centre), np.atleast_1d(np.where(spread > 1e-9, spread, 0)))
