"""GRU with attention, forward and backward, fused in Numba. It stands in for `GruAttentionModule`.

The batch is the last, contiguous axis, so each gate is one flat loop that LLVM vectorises. Activations
end in a row of ones and weights in a bias column, so biases cost no code.
"""

from typing import NamedTuple

import numpy as np

from tidecast.compiled import compiled
from tidecast.models.contract import Rows
from tidecast.models.nets.lanes import LANES, load, multiply_add, spread, store
from tidecast.models.nets.products import Array, correlate, multiply, project

# All of fastmath but the promise of finite numbers: a fit that diverges must show it.
kernel = compiled(fastmath={"reassoc", "contract", "arcp", "nsz"})
f32 = np.float32
ONE, HALF = f32(1), f32(0.5)


class Layers(NamedTuple):
    """Weights or their gradients, for F features, width H and attention width A."""

    dense: Array  # (H, F + 1)
    input: Array  # (3H, H + 1); reset, update and candidate gates, in torch's order
    recurrent: Array  # (3H, H + 1)
    keys: Array  # (A, H)
    query: Array  # (1, A)
    head: Array  # (1, H + 1)


class Activations(NamedTuple):
    """What the forward pass leaves for the backward pass, for T steps and a batch of B."""

    prior: Array  # (T,); added to the attention scores
    inputs: Array  # (T, F + 1, B)
    states: Array  # (T + 1, H + 1, B); the first is zero
    gates: Array  # (T, 3H, B)
    echoes: Array  # (T, 3H, B); the last state's share of each gate
    keys: Array  # (T, A, B)
    attention: Array  # (T, 1, B)
    pooled: Array  # (1, H + 1, B)
    output: Array  # (1, 1, B)


def activations_for(layers: Layers, recency: float, steps: int, batch: int) -> Activations:
    width, lanes = len(layers.dense), -(-batch // LANES) * LANES

    def zeros(depth: int, rows: int) -> Array:
        # Start on a cache line, so that no vector straddles two.
        spare = np.zeros(depth * rows * lanes + LANES, f32)
        skip = -spare.ctypes.data // spare.itemsize % LANES
        return spare[skip : skip - LANES].reshape(depth, rows, lanes)

    kept = Activations(
        prior=(-recency * np.log(np.arange(steps, 0, -1))).astype(f32),
        inputs=zeros(steps, layers.dense.shape[1]),
        states=zeros(steps + 1, width + 1),
        gates=zeros(steps, 3 * width),
        echoes=zeros(steps, 3 * width),
        keys=zeros(steps, len(layers.keys)),
        attention=zeros(steps, 1),
        pooled=zeros(1, width + 1),
        output=zeros(1, 1),
    )
    kept.inputs[:, -1] = kept.states[:, -1] = kept.pooled[:, -1] = 1
    return kept


@kernel
def tanh(x: np.float32) -> np.float32:
    """The [9/8] Padé approximant: within 1e-5, and unlike libm's it vectorises."""
    x = min(max(x, f32(-6.29)), f32(6.29))
    s = x * x
    above = (((s + f32(990)) * s + f32(135135)) * s + f32(4729725)) * s + f32(34459425)
    below = (((f32(45) * s + f32(13860)) * s + f32(945945)) * s + f32(16216200)) * s + f32(34459425)
    return x * above / below


@kernel
def dense_with_ones(dense: Array) -> Array:
    """The dense layer, extended to pass on the row of ones, so that it folds into the GRU's input weights."""
    extended = np.zeros((dense.shape[0] + 1, dense.shape[1]), f32)
    for i, j in np.ndindex(dense.shape):
        extended[i, j] = dense[i, j]
    extended[-1, -1] = 1
    return extended


@kernel
def cell_forward(gates: Array, echo: Array, before: Array, after: Array) -> None:
    """One step, on flat arrays. `gates` comes in as the input's share and leaves activated."""
    n = len(gates) // 3
    for i in range(2 * n):
        gates[i] = HALF + HALF * tanh(HALF * (gates[i] + echo[i]))
    reset, update, candidate, recalled = gates[:n], gates[n : 2 * n], gates[2 * n :], echo[2 * n :]
    for i in range(n):
        candidate[i] = tanh(candidate[i] + reset[i] * recalled[i])
    for i in range(n):
        after[i] = candidate[i] + update[i] * (before[i] - candidate[i])


@kernel
def cell_backward(gates: Array, echo: Array, before: Array, d_state: Array) -> None:
    """Overwrites `gates` and `echo` with their gradients, and `d_state` with what bypasses the gates."""
    n = len(gates) // 3
    reset, update, candidate, recalled = gates[:n], gates[n : 2 * n], gates[2 * n :], echo[2 * n :]
    for i in range(n):
        z, c, d = update[i], candidate[i], d_state[i]
        candidate[i] = d * (ONE - z) * (ONE - c * c)
        update[i] = d * (before[i] - c) * z * (ONE - z)
        d_state[i] = d * z
    for i in range(n):
        r, d = reset[i], candidate[i]
        reset[i] = d * recalled[i] * r * (ONE - r)
        recalled[i] = d * r
    for i in range(2 * n):
        echo[i] = gates[i]


@kernel
def attend(layers: Layers, kept: Activations) -> None:
    """Pools the states by a softmax over time."""
    states, attention, pooled, keys = kept.states, kept.attention, kept.pooled, kept.keys
    steps, _, batch = attention.shape
    width = len(layers.dense)
    for t in range(steps):
        project(layers.keys, states, t + 1, keys, t)
    flat = keys.ravel()
    for i in range(len(flat)):
        flat[i] = tanh(flat[i])
    for t in range(steps):
        project(layers.query, keys, t, attention, t)
    for b in range(batch):
        peak, total = f32(-np.inf), f32(0)
        for t in range(steps):
            attention[t, 0, b] += kept.prior[t]
            peak = max(peak, attention[t, 0, b])
        for t in range(steps):
            attention[t, 0, b] = np.exp(attention[t, 0, b] - peak)
            total += attention[t, 0, b]
        for t in range(steps):
            attention[t, 0, b] /= total
    for h in range(width):
        for b in range(0, batch, LANES):
            mean = spread(0)
            for t in range(steps):
                mean = multiply_add(load(attention, (t, 0, b)), load(states, (t + 1, h, b)), mean)
            store(pooled, (0, h, b), mean)


@kernel
def forward(layers: Layers, kept: Activations, features: Array, ends: Rows) -> None:
    """Fills `kept.output` for the windows that end at the rows `ends`. Spare lanes hold stale numbers."""
    inputs, states, gates, echoes = kept.inputs, kept.states, kept.gates, kept.echoes
    steps = len(inputs)
    for t in range(steps):
        for b in range(len(ends)):
            bar = np.uint64(ends[b] - steps + 1 + t)  # unsigned: no test for a negative index
            for f in range(features.shape[1]):
                inputs[t, f, b] = features[bar, f]
    folded = np.empty((len(layers.input), inputs.shape[1]), f32)
    multiply(layers.input, dense_with_ones(layers.dense), folded)
    for t in range(steps):
        project(folded, inputs, t, gates, t)
        project(layers.recurrent, states, t, echoes, t)
        cell_forward(gates[t].ravel(), echoes[t].ravel(), states[t].ravel(), states[t + 1].ravel())
    attend(layers, kept)
    project(layers.head, kept.pooled, 0, kept.output, 0)


@kernel
def backward(layers: Layers, kept: Activations, d_output: Array, grads: Layers) -> None:
    """Fills `grads`, given the loss's gradient at `kept.output`. Spends `kept`."""
    states, attention, keys, output = kept.states, kept.attention, kept.keys, kept.output
    gates, echoes, query, head = kept.gates, kept.echoes, layers.query, layers.head
    steps, _, batch = attention.shape
    width = len(layers.dense)
    correlate(d_output, kept.pooled, grads.head)

    # Through the softmax, a step's score matters by how far its own output is from the pooled one.
    d_scores = np.empty((steps, 1, batch), f32)
    for t in range(steps):
        project(head, states, t + 1, d_scores, t)
        for b in range(batch):
            attention[t, 0, b] *= d_output[0, 0, b]
            d_scores[t, 0, b] = attention[t, 0, b] * (d_scores[t, 0, b] - output[0, 0, b])
    correlate(d_scores, keys, grads.query)
    for t in range(steps):
        for a in range(keys.shape[1]):
            weight = query[0, a]
            for b in range(batch):
                keys[t, a, b] = weight * d_scores[t, 0, b] * (ONE - keys[t, a, b] * keys[t, a, b])
    correlate(keys, states[1:], grads.keys)

    d_state = np.zeros((1, width, batch), f32)
    via_keys, via_gates = np.zeros((1, width, batch), f32), np.zeros((1, width, batch), f32)
    keys_back, gates_back = layers.keys.T, layers.recurrent.T[:width]
    for t in range(steps - 1, -1, -1):
        project(keys_back, keys, t, via_keys, 0)
        for h in range(width):
            weight = head[0, h]
            for b in range(batch):
                d_state[0, h, b] += via_gates[0, h, b] + via_keys[0, h, b] + weight * attention[t, 0, b]
        cell_backward(gates[t].ravel(), echoes[t].ravel(), states[t].ravel(), d_state.ravel())
        project(gates_back, echoes, t, via_gates, 0)
    correlate(echoes, states, grads.recurrent)

    d_folded = np.empty((3 * width, layers.dense.shape[1]), f32)
    correlate(gates, kept.inputs, d_folded)
    multiply(d_folded, dense_with_ones(layers.dense).T, grads.input)
    multiply(layers.input.T, d_folded, grads.dense)
