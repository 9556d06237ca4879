"""Scalers, fitted on a training window and on nothing after it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.models.contract import Features, Rows

# One crash or bad tick should not decide a fit.
CLIP = 5


class Scaler(NamedTuple):
    centre: Floats
    spread: Floats

    def scale(self, values: NDArray[Any], out: Features | None = None) -> Features:
        # What never varied in training has taught the model nothing, and stays at zero.
        gain = np.divide(1, self.spread, out=np.zeros_like(self.spread), where=self.spread > 0)
        scaled: Features = np.subtract(values, self.centre, out, dtype=np.float32, order="C")
        scaled *= gain.astype(np.float32)
        return np.clip(scaled, -CLIP, CLIP, out=scaled)

    def unscale(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre


def fit_scaler(values: NDArray[Any], kind: str = "standard", rows: Rows | None = None) -> Scaler:
    """On all the rows, or on those given."""
    table = np.ascontiguousarray(values.reshape(len(values), -1), np.float32 if values.dtype == np.float32 else float)
    mean, deviation, lowest, highest = describe(table, np.arange(len(table)) if rows is None else rows)
    centre, spread = (lowest, highest - lowest) if kind == "min-max" else (mean, deviation)
    return Scaler(centre, np.where(spread > 1e-9, spread, 0))


@compiled()
def describe(table: NDArray[Any], rows: Rows) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's mean, deviation, lowest and highest. A copy of the rows would be the largest thing in a run."""
    width = table.shape[1]
    mean, squares, lowest, highest = np.zeros(width), np.zeros(width), np.full(width, np.inf), np.full(width, -np.inf)
    for row in rows:
        for column in range(width):
            value = table[row, column]
            mean[column] += value
            lowest[column], highest[column] = min(lowest[column], value), max(highest[column], value)
    mean /= len(rows)
    for row in rows:
        for column in range(width):
            squares[column] += (table[row, column] - mean[column]) ** 2
    return mean, np.sqrt(squares / len(rows)), lowest, highest
