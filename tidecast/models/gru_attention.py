"""A GRU whose states are pooled by attention."""

from typing import ClassVar, Literal

from pydantic import Field

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.nets.kernel_learner import KernelLearner
from tidecast.models.nets.trainer import Learner, train
from tidecast.models.settings import Training

# Up to this width a step is too small to gain from a GPU, which would wait on its kernel launches.
WIDEST_FOR_CPU = 32


class GruAttention(Model):
    name: Literal["gru-attention"] = "gru-attention"
    hidden: int = Field(10, ge=1, le=1024)
    # Attention starts out in proportion to 1 / age ** recency. At 0 it goes by content alone, and on a few
    # years of one symbol never finds out which step is the latest.
    recency: float = Field(2.0, ge=0, le=10)

    seeded: ClassVar[bool] = True

    def device(self, training: Training) -> str:
        if training.device == "cpu" or (training.device == "auto" and self.hidden <= WIDEST_FOR_CPU):
            return "cpu"
        import torch

        if torch.cuda.is_available():
            return "cuda"
        if training.device == "cuda":
            raise TidecastError('training.device is "cuda", but torch finds no GPU. Set it to "auto".')
        return "cpu"

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        # Late, so that a run whose fits are all cached never waits for torch.
        from tidecast.models.nets.gru_module import GruAttentionModule
        from tidecast.models.nets.torch_learner import TorchLearner, seeded, weights_of

        module = seeded(lambda: GruAttentionModule(examples.windows.features.shape[1], self.hidden, self.recency), seed)
        learner: Learner
        if training.device == "cuda":
            learner = TorchLearner(module, examples.windows.features, "cuda")
        else:
            learner = KernelLearner(weights_of(module), self.recency)
        return train(learner, examples, training, seed)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        return KernelLearner(weights, self.recency).predict(windows)
