"""The models that see the whole window at once."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from tidecast.errors import TidecastError
from tidecast.models.contract import FeatureSource
from tidecast.models.nets.net import Net

# At 0 every bar of the window counts alike, and a few years of one symbol cannot tell them apart.
RECENCY = Field(2.0, ge=0, le=10, description="how strongly learning starts on the latest bars")


class Mlp(Net):
    """Dense layers of 64, 32, 16, 8 and 1 on the flattened window."""

    name: Literal["mlp"] = "mlp"
    recency: float = RECENCY

    learning_rate: ClassVar[float] = 0.001

    def module(self, features: int) -> Any:
        from torch import nn

        from tidecast.models.nets.dense import perceptron

        return perceptron([self.window * features, 64, 32, 16, 8, 1], nn.ReLU, self.recency)


class Bpnn(Net):
    """One hidden layer on the last bar's four prices."""

    name: Literal["bpnn"] = "bpnn"
    window: int = Field(1, ge=1, le=1000)
    features: FeatureSource | list[FeatureSource] = "bar"
    hidden: int = Field(10, ge=1, le=1024, description="the width of the hidden layer")

    learning_rate: ClassVar[float] = 0.01

    def module(self, features: int) -> Any:
        from torch import nn

        from tidecast.models.nets.dense import perceptron

        return perceptron([self.window * features, self.hidden, 1], nn.Tanh, 0)


class Cnn(Net):
    """Three convolutions side by side, over one bar, a few bars and the whole window."""

    name: Literal["cnn"] = "cnn"
    square: int | None = Field(None, ge=2, le=5, description="one square kernel of this size, in place of the three")
    blocks: int = Field(0, ge=0, le=4, description="extra blocks on each path")
    recency: float = RECENCY

    learning_rate: ClassVar[float] = 0.001

    def module(self, features: int) -> Any:
        from tidecast.models.nets.convolutional import Paths

        if self.square and self.square > min(self.window, features):
            raise TidecastError(
                f"model.square is larger than the window of {self.window} bars x {features} features. Lower it."
            )
        three = [(steps, features) for steps in (1, min(features, self.window), self.window)]
        kernels = [(self.square, self.square)] if self.square else three
        return Paths(self.window, features, kernels, self.blocks, self.recency)
