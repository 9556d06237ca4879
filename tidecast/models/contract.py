"""What a model is given, and what it must do."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field

from tidecast.fingerprints import fingerprint
from tidecast.market.rules import Floats, Mask
from tidecast.models.settings import Training
from tidecast.section import Section

Features = NDArray[np.float32]
Rows = NDArray[np.int64]
Weights = dict[str, NDArray[Any]]
FeatureSource = str | Callable[..., Any]

CHUNK_NUMBERS = 2**18


@dataclass(frozen=True)
class Windows:
    """Runs of `length` bars, each of one symbol. They all share one table of features."""

    features: Features  # (bar, feature); each symbol's bars lie together, oldest first
    ends: Rows  # each window's last bar
    length: int
    device: str = "cpu"  # where to work on them

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, chosen: slice | Rows | Mask) -> Self:
        return replace(self, ends=self.ends[chosen])

    @property
    def width(self) -> int:
        return int(self.features.shape[1])

    def batch(self) -> Features:
        """(window, time, feature). The only copy ever made, so ask for a few windows at a time."""
        views = sliding_window_view(self.features, self.length, axis=0).transpose(0, 2, 1)
        return views[self.ends - self.length + 1]

    def flat(self) -> Features:
        return self.batch().reshape(len(self), self.length * self.width)

    def chunks(self) -> Iterator[slice]:
        """Of about a megabyte each."""
        size = max(CHUNK_NUMBERS // (self.length * self.width), 1)
        return (slice(first, first + size) for first in range(0, len(self), size))


@dataclass(frozen=True)
class Examples:
    """Scaled windows and labels, oldest first."""

    windows: Windows
    labels: Features
    days: Rows  # of each decision
    gap: int  # days from a decision until its label is known
    rises: Mask | None = None  # whether each label was above zero before it was scaled; for a rank, above the middle

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: slice | Rows | Mask) -> Self:
        rises = None if self.rises is None else self.rises[chosen]
        return replace(
            self, windows=self.windows[chosen], labels=self.labels[chosen], days=self.days[chosen], rises=rises
        )

    def split(self, held_out: float) -> tuple[Self, Self]:
        """Earlier and later examples. Every earlier label is known by the first later decision."""
        boundary = self.days[int(len(self) * (1 - held_out))]
        return self[self.days + self.gap <= boundary], self[self.days >= boundary]


@dataclass(frozen=True)
class Fit:
    weights: Weights = field(default_factory=dict)
    training_windows: int = 0  # put through an optimiser step
    insights: Weights = field(default_factory=dict)  # for the report


class Model(Section):
    """A model's fields are its settings. All that it learns is in the weights, so fits can run side by side."""

    name: str = Field(default="", description="a built-in model, my_file.py:Mine or an import path")
    window: int = Field(20, ge=1, le=1000, description="bars that a forecast sees")
    features: FeatureSource | Annotated[list[FeatureSource], Field(min_length=1)] = Field(
        "returns", description="sets, features, columns or functions"
    )
    select: int | None = Field(
        None, ge=1, description="keep this many features, chosen in each training window; all if left out"
    )
    scaler: Literal["standard", "min-max", "rank"] = Field("standard", description="how the features are scaled")
    label: Literal["return", "z-score", "rank"] = Field("return", description="what it learns")
    label_horizon: int | None = Field(None, ge=1, le=250, description="bars in the label, if not training.horizon")

    learns: ClassVar[bool] = True  # if not, it is given the features unscaled
    heeds_scale: ClassVar[bool] = True  # if not, it reads the table where it lies, and no scaled copy is made
    scales_label_alike: ClassVar[bool] = False  # if so, a return is scaled by `scaler` too, and not always to z-scores

    def label_kind(self) -> str:
        """The `label`, unless its loss needs another."""
        return self.label

    def takes_seed(self) -> bool:
        """Whether another seed gives another fit."""
        return False

    def parts(self) -> Sequence[tuple[float, "Model"]]:
        """The models whose forecasts make this one's, each with its share."""
        return [(1, self)]

    def is_built_in(self) -> bool:
        """Whether it runs none of the user's code."""
        return type(self).__module__.startswith("tidecast.")

    def identity(self) -> object:
        """All that a fit hangs on, besides its data and Tidecast's own code."""
        return self.model_dump(exclude={"features"}), self.is_built_in() or fingerprint(type(self), type(self))

    def device(self, training: Training) -> str:
        """Where a fit would run."""
        return "cpu"

    def fit_together(self, examples: Examples, training: Training, seeds: Sequence[int]) -> list[Fit]:
        """On a GPU, all of a fold's seeds come at once."""
        return [self.fit(examples, training, seed) for seed in seeds]

    @abstractmethod
    def fit(self, examples: Examples, training: Training, seed: int) -> Fit: ...

    @abstractmethod
    def predict(self, weights: Weights, windows: Windows) -> Floats:
        """One scaled label for each window, the same whatever other windows come with it."""


def named_under(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}/{name}": array for name, array in weights.items()}


def found_under(prefix: str, weights: Weights) -> Weights:
    return {name.partition("/")[2]: array for name, array in weights.items() if name.startswith(f"{prefix}/")}
