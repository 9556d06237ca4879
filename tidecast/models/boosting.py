"""Boosted trees on the flattened window."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.ranks import SPREAD
from tidecast.models.settings import VALIDATION_SHARE, Training

TREES_AN_EPOCH = 10  # for `patience`
EDGE_ROWS = 30_000
LEAST_GROUP = 16  # days with fewer rows than this are ranked together, so that even one symbol has pairs
# RankNet's loss, on random pairs of one day's rows.
PAIRS = {
    "objective": "rank:pairwise",
    "lambdarank_pair_method": "mean",
    "lambdarank_num_pair_per_sample": 2,
    "lambdarank_normalization": False,
    "lambdarank_score_normalization": False,
    "base_score": 0,
}


class XGBoost(Model):
    """Gradient-boosted trees."""

    name: Literal["xgboost"] = "xgboost"
    window: int = Field(1, ge=1, le=1000)
    trees: int = Field(300, ge=1, le=100_000, description="trees to grow, at most")
    depth: int = Field(3, ge=1, le=16, description="levels of each tree")
    eta: float = Field(0.03, gt=0, le=1, description="how much of each tree counts")
    subsample: float = Field(0.7, gt=0, le=1, description="the share of rows that each tree sees")
    min_leaf: int = Field(30, ge=1, description="rows in a leaf, at least")
    column_share: float = Field(1.0, gt=0, le=1, description="the share of features that each tree sees")
    bins: int = Field(256, ge=2, le=256, description="places to split a feature")
    loss: Literal["mse", "rank"] = Field("mse", description="what training lessens")

    heeds_scale: ClassVar[bool] = False

    def label_kind(self) -> str:
        return "rank" if self.loss == "rank" else self.label

    def takes_seed(self) -> bool:
        return self.subsample < 1 or self.column_share < 1 or self.loss == "rank"

    @property
    def unit(self) -> float:
        """The scaled label in a unit of output. Pairs give log odds, and at even odds a step is a quarter in rank."""
        return 1 / (4 * SPREAD) if self.loss == "rank" else 1

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        import xgboost

        earlier, later = examples.split(VALIDATION_SHARE)
        stops_early = training.patience > 0 and len(earlier) > 0
        examples = earlier if stops_early else examples
        # A sample sets the bins as well as all the rows would, and far sooner.
        edges = binned(examples[:: len(examples) // EDGE_ROWS + 1], self.bins)
        matrix = binned(examples, self.bins, edges)
        settings = {
            "max_depth": self.depth,
            "eta": self.eta,
            "subsample": self.subsample,
            "colsample_bytree": self.column_share,
            "min_child_weight": self.min_leaf,
            "max_bin": self.bins,
        }
        if self.loss == "rank":
            matrix.set_info(qid=np.searchsorted(examples.days, examples.days) // LEAST_GROUP)
        booster = xgboost.train(
            {
                **settings,
                **(PAIRS if self.loss == "rank" else {}),
                "seed": seed,
                "nthread": 1,
                "disable_default_eval_metric": True,
            },
            matrix,
            self.trees,
            evals=[(binned(later, self.bins, matrix), "later")] if stops_early else [],
            custom_metric=lambda scores, _: (
                "mse",
                float(np.mean((self.unit * scores - later.labels) ** 2, dtype=float)),
            ),
            early_stopping_rounds=TREES_AN_EPOCH * training.patience if stops_early else None,
            verbose_eval=False,
        )
        kept = booster[: booster.best_iteration + 1] if stops_early else booster
        return Fit({"trees": np.frombuffer(kept.save_raw("ubj"), np.uint8)})

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(weights["trees"].data))
        return self.unit * np.concatenate(
            [booster.inplace_predict(windows[chunk].flat()) for chunk in windows.chunks()], dtype=float
        )


def binned(examples: Examples, bins: int, like: Any = None) -> Any:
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
    return xgboost.QuantileDMatrix(chunks, ref=like, max_bin=bins, nthread=1)
