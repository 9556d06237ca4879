"""What a model is given, and what it must do."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field

from tidecast.market.rules import Floats, Mask
from tidecast.models.settings import Training
from tidecast.section import Section

Features = NDArray[np.float32]
Rows = NDArray[np.int64]
Weights = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Windows:
    """Runs of `length` bars, each of one symbol. They all share one table of features."""

    features: Features  # (bar, feature); each symbol's bars lie together, oldest first
    ends: Rows  # each window's last bar
    length: int

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, chosen: slice | Rows | Mask) -> Self:
        return replace(self, ends=self.ends[chosen])

    def batch(self) -> Features:
        """(window, time, feature). The only copy ever made, so ask for a few windows at a time."""
        views = sliding_window_view(self.features, self.length, axis=0).transpose(0, 2, 1)
        return views[self.ends - self.length + 1]


@dataclass(frozen=True)
class Examples:
    """Scaled windows and labels, oldest first."""

    windows: Windows
    labels: Features
    days: Rows  # of each decision
    gap: int  # days from a decision until its label is known

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Mask) -> Self:
        return replace(self, windows=self.windows[chosen], labels=self.labels[chosen], days=self.days[chosen])

    def split(self, held_out: float) -> tuple[Self, Self]:
        """Earlier and later examples. Every earlier label is known by the first later decision."""
        boundary = self.days[int(len(self) * (1 - held_out))]
        return self[self.days + self.gap <= boundary], self[self.days >= boundary]


@dataclass(frozen=True)
class Fit:
    weights: Weights = field(default_factory=dict)
    training_windows: int = 0  # put through an optimiser step


class Model(Section):
    """A model's fields are its settings. All that it learns is in the weights, so fits can run side by side."""

    name: str
    window: int = Field(20, ge=1, le=1000)
    scaler: Literal["standard", "min-max"] = "standard"

    learns: ClassVar[bool] = True
    seeded: ClassVar[bool] = False  # whether another seed gives another fit

    def device(self, training: Training) -> str:
        """Where a fit would run."""
        return "cpu"

    @abstractmethod
    def fit(self, examples: Examples, training: Training, seed: int) -> Fit: ...

    @abstractmethod
    def predict(self, weights: Weights, windows: Windows) -> Floats:
        """One scaled label for each window, the same whatever other windows come with it."""
