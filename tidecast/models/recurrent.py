"""The recurrent models: alone, with attention, and after a convolution."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Weights, Windows
from tidecast.models.nets.net import Net
from tidecast.models.settings import Training

WATCHED_WINDOWS = 128


class Recurrent(Net):
    hidden: int = Field(10, ge=1, le=1024, description="the width of each layer")
    layers: int = Field(1, ge=1, le=5, description="recurrent layers")

    cell: ClassVar[str]

    def module(self, features: int) -> Any:
        from tidecast.models.nets import recurrent

        return recurrent.Recurrent(self.entry(features), self.cell, self.hidden, self.layers, self.attention())

    def entry(self, features: int) -> Any:
        from torch import nn

        return nn.Linear(features, self.hidden)

    def attention(self) -> Any:
        return None


class Attentive(Recurrent):
    # At 0 it goes by content alone, and on a few years of one symbol never finds out which step is the latest.
    recency: float = Field(2.0, ge=0, le=10, description="how strongly attention starts on the latest bars")

    def attention(self) -> Any:
        from tidecast.models.nets.recurrent import Attention

        return Attention(self.hidden, self.recency)

    def fit_together(self, examples: Examples, training: Training, seeds: Sequence[int]) -> list[Fit]:
        watched = examples.windows[:: -(-len(examples) // WATCHED_WINDOWS)]
        return [
            replace(fit, insights=fit.insights | {"attention": self.shares(fit.weights, watched).mean(axis=0)})
            for fit in super().fit_together(examples, training, seeds)
        ]

    def shares(self, weights: Weights, windows: Windows) -> Floats:
        """The attention that each window gives to each of its bars, oldest first."""
        import torch

        net = self.restored(weights, windows.width).net
        with torch.no_grad():
            states, _ = net.cell(net.entry(torch.from_numpy(windows.batch())))
            shares: Floats = net.attention.shares(states)[..., 0].double().numpy()
        return shares


class Convolved(Recurrent):
    hidden: int = Field(32, ge=1, le=1024, description="the width of each layer")
    kernel: int = Field(2, ge=1, le=20, description="bars that the convolution spans")

    def entry(self, features: int) -> Any:
        from torch import nn

        from tidecast.models.nets.convolutional import OverTime

        return nn.Sequential(OverTime(features, self.hidden, self.kernel), nn.ReLU())


class Rnn(Recurrent):
    """An RNN between dense layers."""

    name: Literal["rnn"] = "rnn"
    cell: ClassVar[str] = "rnn"


class RnnAttention(Attentive):
    """An RNN whose states are pooled by attention."""

    name: Literal["rnn-attention"] = "rnn-attention"
    cell: ClassVar[str] = "rnn"


class Lstm(Recurrent):
    """An LSTM between dense layers."""

    name: Literal["lstm"] = "lstm"
    cell: ClassVar[str] = "lstm"


class SvmLstm(Recurrent):
    """The LSTM, shifted by the SVM's sentiment. It needs [news]."""

    name: Literal["svm-lstm"] = "svm-lstm"
    cell: ClassVar[str] = "lstm"


class LstmAttention(Attentive):
    """An LSTM whose states are pooled by attention."""

    name: Literal["lstm-attention"] = "lstm-attention"
    cell: ClassVar[str] = "lstm"


class Gru(Recurrent):
    """A GRU between dense layers."""

    name: Literal["gru"] = "gru"
    cell: ClassVar[str] = "gru"


class GruAttention(Attentive):
    """A GRU whose states are pooled by attention."""

    name: Literal["gru-attention"] = "gru-attention"
    cell: ClassVar[str] = "gru"


class CnnLstm(Convolved):
    """A convolution over time, then the LSTM."""

    name: Literal["cnn-lstm"] = "cnn-lstm"
    cell: ClassVar[str] = "lstm"


class CnnGru(Convolved):
    """A convolution over time, then the GRU."""

    name: Literal["cnn-gru"] = "cnn-gru"
    cell: ClassVar[str] = "gru"
