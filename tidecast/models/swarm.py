"""TVAC-PSO: a particle swarm whose pull shifts over time from each particle's own best to the swarm's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tidecast.compiled import compiled
from tidecast.models.kernels.lanes import (
    ROW,
    WIDE,
    Array,
    add_to,
    aligned_rows,
    item,
    kernel,
    load,
    sigmoid,
    spread,
    tanh,
)

TOP_SPEED = 0.5

Fitness = Callable[[Any], Any]  # from (particle, weight) to each particle's squared error


def search(
    fitness: Fitness, shape: tuple[int, int], iterations: int, penalty: float, seed: int, put: Any = None
) -> Array:
    """The best weights found in [-1, 1]. With `put`, which moves an array there, it all happens in torch."""
    step, put = (fly, np.asarray) if put is None else (fly.py_func, put)  # type: ignore[attr-defined]
    random = np.random.default_rng(seed)
    position = put(random.uniform(-1, 1, shape).astype(np.float32))
    velocity, best, best_loss = position * 0, position * 1, put(np.full(shape[0], np.inf, np.float32))
    for iteration in range(iterations + 1):
        pulls = put(random.random((2, *shape), np.float32))
        step(position, velocity, best, best_loss, fitness(position), penalty, pulls, iteration / iterations)
    return np.array(best[best_loss.argmin()].tolist(), np.float32)


@compiled()
def fly(
    position: Any, velocity: Any, best: Any, best_loss: Any, errors: Any, penalty: float, pulls: Any, progress: float
) -> None:
    """Notes where the particles are, and moves them on. In what NumPy and torch have in common."""
    loss = errors + penalty * (position * position).sum(1)
    better = loss < best_loss
    best[better], best_loss[better] = position[better], loss[better]
    inertia, own, social = 0.9 - 0.5 * progress, 2.5 - 2 * progress, 0.5 + 2 * progress
    urge = own * pulls[0] * (best - position) + social * pulls[1] * (best[best_loss.argmin()] - position)
    velocity[:] = (inertia * velocity + urge).clip(-TOP_SPEED, TOP_SPEED)
    position[:] = (position + velocity).clip(-1, 1)


def kernel_fitness(inputs: Array, targets: Array, steepness: float, is_sigmoid: bool) -> Fitness:
    """Stands in for `torch_fitness`."""
    blocks, width = -(-len(inputs) // ROW), inputs.shape[1] + 1
    # A spare lane has no inputs, and so no error if its target is what zero gives.
    padded = np.zeros((blocks * ROW, width), np.float32)
    padded[:, -1] = 0.5 * is_sigmoid
    padded[: len(inputs)] = np.column_stack([steepness * inputs, targets])
    rows = aligned_rows(blocks * width)
    rows[:] = padded.reshape(blocks, ROW, width).transpose(0, 2, 1).reshape(-1, ROW)
    return lambda particles: squared_errors(particles, rows, is_sigmoid)


@compiled()
def squared_errors(particles: Array, rows: Array, is_sigmoid: bool) -> Array:
    sums = np.zeros((len(particles), ROW), np.float32)
    add_errors(particles, rows, is_sigmoid, sums)
    return np.asarray(sums.sum(axis=1))


@kernel
def add_errors(particles: Array, rows: Array, is_sigmoid: bool, sums: Array) -> None:
    count, width = particles.shape
    for first in range(0, len(rows), width + 1):
        for particle in range(count):
            for lane in range(0, ROW, WIDE):
                total = spread(0.0)
                for k in range(width):
                    total = total + item(particles, particle * width + k) * load(rows, first + k, lane)
                error = (sigmoid(total) if is_sigmoid else tanh(total)) - load(rows, first + width, lane)
                add_to(sums, particle, lane, error * error)


def torch_fitness(inputs: Any, targets: Any, steepness: float, is_sigmoid: bool) -> Fitness:
    def fitness(particles: Any) -> Any:
        totals = steepness * particles @ inputs.T
        return ((totals.sigmoid() if is_sigmoid else totals.tanh()) - targets).square().sum(1)

    return fitness
