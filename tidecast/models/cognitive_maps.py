"""Fuzzy cognitive maps: each node's next state is a squashed sum of every node's last ones."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator
from scipy.special import expit

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats
from tidecast.models.contract import (
    Examples,
    Features,
    FeatureSource,
    Fit,
    Model,
    Weights,
    Windows,
    found_under,
    named_under,
)
from tidecast.models.devices import choose_device
from tidecast.models.feedforward import Bpnn
from tidecast.models.scaling import CLIP, Scaler, fit_scaler
from tidecast.models.settings import Training
from tidecast.models.swarm import kernel_fitness, search, torch_fitness


class CognitiveMap(Model):
    """The features are its nodes, and one more stands for the label.

    A node's weights touch only its own error, so each node has a swarm to itself, and is fitted only if needed.
    """

    window: int = Field(3, ge=1, le=1000)
    features: FeatureSource | list[FeatureSource] = "bar"
    order: int = Field(2, ge=1, le=20, description="past states that the next one hangs on")
    activation: Literal["tanh", "sigmoid"] = Field("tanh", description="what squashes a state")
    steepness: float | None = Field(
        None, gt=0, le=100, description="of the activation; 1 for tanh and 5 for the sigmoid if left out"
    )
    penalty: float = Field(0.01, ge=0, le=1, description="the weight of the squared weights, beside the squared errors")
    particles: int = Field(50, ge=2, le=10_000, description="the size of the swarm")
    iterations: int = Field(300, ge=1, le=1_000_000, description="moves of the swarm")

    scales_label_alike: ClassVar[bool] = True  # it is one of the nodes, and shares their range

    @field_validator("label")
    @classmethod
    def within_range(cls, label: str, info: Any) -> str:
        if label != "return" and info.data.get("scaler") == "min-max":
            raise ValueError("a map with the min-max scaler learns only returns, so change one or the other")
        return label

    def takes_seed(self) -> bool:
        return True

    def device(self, training: Training) -> str:
        return choose_device(training)

    @property
    def slope(self) -> float:
        return self.steepness or (5 if self.activation == "sigmoid" else 1)

    @property
    def states(self) -> tuple[float, float]:
        """The state of a scaled 0, and its change for each 1, so that all scaled values fit the activation's range."""
        if self.scaler == "min-max":
            return (0, 1) if self.activation == "sigmoid" else (-1, 2)
        return (0.5, 0.5 / CLIP) if self.activation == "sigmoid" else (0, 1 / CLIP)

    def inputs(self, windows: Windows) -> Features:
        if windows.length < self.order:
            raise TidecastError(
                f"model.window is too short for a map of order {self.order}. Raise it to {self.order + 1}."
            )
        middle, gain = self.states
        lags = middle + gain * replace(windows, length=self.order).flat()
        return np.column_stack([lags, np.ones(len(lags))]).astype(np.float32)

    def fit_nodes(self, windows: Windows, targets: Features, seed: int) -> Features:
        """(node, weight), for targets by (window, node)."""
        (middle, gain), inputs, put = self.states, self.inputs(windows), None
        if windows.device == "cuda":
            import torch

            put = partial(torch.as_tensor, device=windows.device)
        nodes = []
        for target in np.ascontiguousarray(middle + gain * targets.T, np.float32):
            shape = self.slope, self.activation == "sigmoid"
            fitness = torch_fitness(put(inputs), put(target), *shape) if put else kernel_fitness(inputs, target, *shape)
            nodes.append(search(fitness, (self.particles, inputs.shape[1]), self.iterations, self.penalty, seed, put))
        return np.array(nodes)

    def next_states(self, nodes: Features, windows: Windows) -> Floats:
        """(window, node), scaled as the features are."""
        inputs, (middle, gain) = self.inputs(windows).astype(float), self.states
        # Not BLAS, whose sum for a row depends on the row's place in the batch.
        totals = self.slope * np.column_stack([(inputs * node).sum(axis=1) for node in nodes])
        return np.asarray(((expit(totals) if self.activation == "sigmoid" else np.tanh(totals)) - middle) / gain)

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        nodes = self.fit_nodes(examples.windows, examples.labels[:, None], seed)
        return Fit({"nodes": nodes}, len(examples) * self.iterations)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        return self.next_states(weights["nodes"], windows)[:, -1]


class Fcm(CognitiveMap):
    """A fuzzy cognitive map of the last bar, fitted by a particle swarm."""

    name: Literal["fcm"] = "fcm"
    order: int = Field(1, ge=1, le=1)


class Hfcm(CognitiveMap):
    """A high-order fuzzy cognitive map, fitted by a particle swarm."""

    name: Literal["hfcm"] = "hfcm"


class BpnnHfcm(CognitiveMap):
    """A high-order map, corrected by a net that forecasts its next error from its last ones."""

    name: Literal["bpnn-hfcm"] = "bpnn-hfcm"
    hidden: int = Field(10, ge=1, le=1024, description="the width of the net's hidden layer")
    share: float = Field(0.5, ge=0.1, le=0.9, description="the share of examples that the first map learns from")

    @property
    def corrector(self) -> Bpnn:
        return Bpnn.model_validate({"hidden": self.hidden})

    def fit_map(self, examples: Examples, seed: int) -> Features:
        """The next bar is known before any label is."""
        windows = examples.windows
        return self.fit_nodes(windows, np.column_stack([windows.features[windows.ends + 1], examples.labels]), seed)

    def last_errors(self, nodes: Features, windows: Windows) -> Floats:
        """On each window's last bar, which is known. The label's own error is not yet."""
        before = replace(windows, ends=windows.ends - 1, length=windows.length - 1)
        return np.asarray(windows.features[windows.ends] - self.next_states(nodes[:-1], before))

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        earlier, later = examples.split(1 - self.share)
        first = self.fit_map(earlier if len(earlier) else examples, seed)
        seen, missed = (
            self.last_errors(first, later.windows),
            later.labels - self.next_states(first[-1:], later.windows)[:, 0],
        )
        inputs, outputs = fit_scaler(seen), fit_scaler(missed)
        lessons = replace(later, windows=one_each(inputs.scale(seen), later.windows), labels=outputs.scale(missed))
        net = self.corrector.fit(lessons, training, seed)
        scalers = {"inputs": np.array(inputs), "outputs": np.array(outputs)}
        weights: Weights = {"nodes": self.fit_map(examples, seed), **scalers, **named_under("net", net.weights)}
        return Fit(weights, net.training_windows + (len(earlier) + len(examples)) * self.iterations)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        seen = Scaler(*weights["inputs"]).scale(self.last_errors(weights["nodes"], windows))
        correction = self.corrector.predict(found_under("net", weights), one_each(seen, windows))
        return super().predict(weights, windows) + Scaler(*weights["outputs"]).unscale(correction)


def one_each(table: Features, like: Windows) -> Windows:
    return Windows(np.ascontiguousarray(table), np.arange(len(table)), 1, like.device)
