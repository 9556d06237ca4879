"""Ridge regression on the flattened window."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.settings import Training


class Ridge(Model):
    """Ridge regression on the flattened window."""

    name: Literal["ridge"] = "ridge"
    # A prior that one scaled input moves the scaled label by about 1 / sqrt(alpha), or 0.03.
    alpha: float = Field(1000.0, gt=0, description="the penalty on the squared weights")

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        size = self.window * examples.windows.width + 1
        gram, moments = np.diag([*[self.alpha] * (size - 1), 0.0]), np.zeros(size)
        for chunk, inputs in flattened(examples.windows):
            gram += inputs.T @ inputs
            moments += examples.labels[chunk] @ inputs
        return Fit({"coefficients": np.linalg.solve(gram, moments)})

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        scores = np.empty(len(windows))
        for chunk, inputs in flattened(windows):
            # Not BLAS, whose sum for a row depends on the row's place in the batch.
            scores[chunk] = (inputs * weights["coefficients"]).sum(axis=1)
        return scores


def flattened(windows: Windows) -> Iterator[tuple[slice, Floats]]:
    """A few windows at a time, each as one row that ends in a 1 for the intercept."""
    for chunk in windows.chunks():
        flat = windows[chunk].flat()
        yield chunk, np.column_stack([flat, np.ones(len(flat))])
