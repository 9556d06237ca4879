"""A model with Tidecast's own contract: its fields are its settings, and all that it learns is in its weights.

tidecast backtest --set model.name=examples/carry_over.py:CarryOver --set model.shrink=0.5
"""

import numpy as np

from tidecast import Examples, Fit, Model, Training, Windows


class CarryOver(Model):
    """A share of the last return."""

    window: int = 1
    features: str = "return_1"
    shrink: float = 0.1

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        last = examples.windows.batch()[:, -1, 0]
        return Fit({"slope": (1 - self.shrink) * np.polyfit(last, examples.labels, 1)[:1]})

    def predict(self, weights: dict[str, np.ndarray], windows: Windows) -> np.ndarray:
        return weights["slope"] * windows.batch()[:, -1, 0]
