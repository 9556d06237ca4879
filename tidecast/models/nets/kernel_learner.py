"""Trains and runs the GRU kernel: a whole epoch, Adam included, is one compiled call."""

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Rows, Weights, Windows
from tidecast.models.nets.gru_kernel import Activations, Layers, activations_for, backward, f32, forward, kernel
from tidecast.models.nets.products import Array
from tidecast.models.settings import Training

# The torch module's weight and bias behind each of the kernel's layers.
TORCH_NAMES = [
    ("dense.weight", "dense.bias"),
    ("gru.weight_ih_l0", "gru.bias_ih_l0"),
    ("gru.weight_hh_l0", "gru.bias_hh_l0"),
    ("keys.weight",),
    ("query.weight",),
    ("head.weight", "head.bias"),
]
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
PREDICTION_BATCH = 64


class KernelLearner:
    def __init__(self, weights: Weights, recency: float) -> None:
        self.recency = recency
        matrices = [np.column_stack([weights[name] for name in names]) for names in TORCH_NAMES]
        bounds = np.cumsum([matrix.size for matrix in matrices])
        # Weights, gradients and Adam's two moments. The layers are views of the first two rows.
        self.flat = np.zeros((4, bounds[-1]), f32)
        self.flat[0] = np.concatenate([matrix.ravel() for matrix in matrices])
        self.layers, self.grads = (
            Layers(*(part.reshape(m.shape) for part, m in zip(np.split(row, bounds[:-1]), matrices, strict=True)))
            for row in self.flat[:2]
        )
        self.steps = 0

    def learn(self, windows: Windows, labels: Array, training: Training) -> None:
        size, rate = min(training.batch_size, len(windows)), training.learning_rate
        kept = activations_for(self.layers, self.recency, windows.length, size)
        self.steps = run_epoch(
            self.layers, self.grads, self.flat, kept, windows.features, windows.ends, labels, size, rate, self.steps
        )

    def predict(self, windows: Windows) -> Floats:
        kept = activations_for(self.layers, self.recency, windows.length, PREDICTION_BATCH)
        return run_forward(self.layers, kept, windows.features, windows.ends)

    def weights(self) -> Weights:
        return under_torch_names(self.layers)


def under_torch_names(layers: Layers) -> Weights:
    weights: Weights = {}
    for names, matrix in zip(TORCH_NAMES, layers, strict=True):
        parts = [matrix[:, :-1], matrix[:, -1]] if len(names) == 2 else [matrix]
        weights |= {name: part.copy() for name, part in zip(names, parts, strict=True)}
    return weights


@kernel
def adam_step(flat: Array, rate: float, step: int) -> None:
    weights, grads, mean, square = flat[0], flat[1], flat[2], flat[3]
    stride, correction = f32(rate / (1 - BETA1**step)), f32(1 / np.sqrt(1 - BETA2**step))
    for i in range(len(weights)):
        mean[i] += f32(1 - BETA1) * (grads[i] - mean[i])
        square[i] += f32(1 - BETA2) * (grads[i] * grads[i] - square[i])
        weights[i] -= stride * mean[i] / (np.sqrt(square[i]) * correction + f32(EPSILON))


@kernel
def run_epoch(
    layers: Layers,
    grads: Layers,
    flat: Array,
    kept: Activations,
    features: Array,
    ends: Rows,
    labels: Array,
    size: int,
    rate: float,
    steps: int,
) -> int:
    d_output: Array = np.zeros(kept.output.shape, f32)
    for first in range(0, len(ends), size):
        batch = ends[first : first + size]
        forward(layers, kept, features, batch)
        for b in range(d_output.shape[2]):
            d_output[0, 0, b] = 2 * (kept.output[0, 0, b] - labels[first + b]) / len(batch) if b < len(batch) else 0
        backward(layers, kept, d_output, grads)
        steps += 1
        adam_step(flat, rate, steps)
    return steps


@kernel
def run_forward(layers: Layers, kept: Activations, features: Array, ends: Rows) -> Floats:
    scores = np.empty(len(ends))
    for first in range(0, len(ends), PREDICTION_BATCH):
        batch = ends[first : first + PREDICTION_BATCH]
        forward(layers, kept, features, batch)
        for b in range(len(batch)):
            scores[first + b] = kept.output[0, 0, b]
    return scores
