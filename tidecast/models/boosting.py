"""Boosted trees on the flattened window."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.settings import VALIDATION_SHARE, Training

TREES_AN_EPOCH = 10  # for `patience`


class XGBoost(Model):
    """Gradient-boosted trees."""

    name: Literal["xgboost"] = "xgboost"
    window: int = Field(1, ge=1, le=1000)
    trees: int = Field(300, ge=1, le=100_000, description="at most")
    depth: int = Field(3, ge=1, le=16, description="of each tree")
    eta: float = Field(0.03, gt=0, le=1, description="how much of each tree counts")
    subsample: float = Field(0.7, gt=0, le=1, description="the share of rows that each tree sees")
    min_leaf: int = Field(30, ge=1, description="rows in a leaf, at least")

    def takes_seed(self) -> bool:
        return self.subsample < 1

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        import xgboost

        earlier, later = examples.split(VALIDATION_SHARE)
        stops_early = training.patience > 0 and len(earlier) > 0
        matrix = binned(earlier if stops_early else examples)
        settings = {
            "max_depth": self.depth,
            "eta": self.eta,
            "subsample": self.subsample,
            "min_child_weight": self.min_leaf,
        }
        booster = xgboost.train(
            {**settings, "seed": seed, "nthread": 1},
            matrix,
            self.trees,
            evals=[(binned(later, matrix), "later")] if stops_early else [],
            early_stopping_rounds=TREES_AN_EPOCH * training.patience if stops_early else None,
            verbose_eval=False,
        )
        kept = booster[: booster.best_iteration + 1] if stops_early else booster
        return Fit({"trees": np.frombuffer(kept.save_raw("ubj"), np.uint8)})

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(weights["trees"].data))
        return np.concatenate(
            [booster.inplace_predict(windows[chunk].flat()) for chunk in windows.chunks()], dtype=float
        )


def binned(examples: Examples, like: Any = None) -> Any:
    """Read a chunk at a time, into a byte for each number."""
    import xgboost

    class Chunks(xgboost.DataIter):
        def reset(self) -> None:
            self.chunks = examples.windows.chunks()

        def next(self, input_data: Callable[..., None]) -> bool:
            if chunk := next(self.chunks, None):
                input_data(data=examples.windows[chunk].flat(), label=examples.labels[chunk])
            return chunk is not None

    chunks = Chunks()
    chunks.reset()
    return xgboost.QuantileDMatrix(chunks, ref=like, nthread=1)
