"""Trains and runs a program, on weights under the names of its torch module."""

from collections.abc import Sequence

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Rows, Weights, Windows
from tidecast.models.kernels.lanes import Array
from tidecast.models.kernels.machine import Lesson, allot, run_epoch, run_forward
from tidecast.models.kernels.program import Program


class KernelLearner:
    """One net. `shapes` are in order of name."""

    def __init__(self, program: Program, weights: Weights) -> None:
        self.program, self.memory, self.steps = program, allot(program), 0
        self.shapes = {name: weights[name].shape for name in sorted(weights)}
        self.flat = np.concatenate([weights[name].ravel() for name in self.shapes]).astype(np.float32)
        self.held = program.order >= 0
        self.memory.weights[self.held] = self.flat[program.order[self.held]]

    def learn(self, examples: Examples, orders: Sequence[Rows], lesson: Lesson) -> None:
        (order,), windows = orders, examples.windows
        # Dropout draws on the order, which is as random as the seed makes it.
        draw = int(order[:8] @ 1_000_003 ** (np.arange(len(order[:8])) % 2)) + 7919 * self.steps
        arguments = windows.features, windows.length, windows.ends[order], examples.labels[order]
        self.steps = run_epoch(self.program, self.memory, *arguments, lesson, self.steps, draw)

    def predict(self, windows: Windows) -> list[Floats]:
        scores = np.empty(len(windows))
        run_forward(
            self.program, self.memory, windows.features, windows.length, np.ascontiguousarray(windows.ends), scores
        )
        return [scores]

    def weights(self, member: int = 0) -> Weights:
        return self.by_name(self.memory.weights, self.flat)

    def by_name(self, ours: Array, unused: Array) -> Weights:
        flat = unused.copy()
        flat[self.program.order[self.held]] = ours[self.held]
        parts = np.split(flat, np.cumsum([int(np.prod(shape)) for shape in self.shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}
