"""Activations, softmax, pooling and dropout."""

import numpy as np

from tidecast.models.kernels.lanes import (
    ROW,
    WIDE,
    Array,
    add_to,
    exp,
    item,
    kernel,
    load,
    sigmoid,
    spread,
    store,
    tanh,
    where_above,
)
from tidecast.models.kernels.products import Op
from tidecast.models.kernels.program import Code, Index


@kernel
def activate(op: Op, index: Index, values: Array) -> None:
    for row in range(op.steps):
        source = item(index, op.at + row)
        if op.code == Code.SOFTPLUS:
            for lane in range(ROW):
                values[op.out + row, lane] = np.logaddexp(values[source, lane], 0)
            continue
        for lane in range(0, ROW, WIDE):
            x = load(values, source, lane)
            if op.code == Code.LEAKY_RELU:
                y = where_above(x, 0.0, x, op.number * x)
            else:
                y = tanh(x) if op.code == Code.TANH else sigmoid(x)
            store(values, op.out + row, lane, y)


@kernel
def activate_backward(op: Op, index: Index, values: Array, grads: Array) -> None:
    for row in range(op.steps):
        source = item(index, op.at + row)
        for lane in range(0, ROW, WIDE):
            if op.code == Code.LEAKY_RELU:
                slope = where_above(load(values, source, lane), 0.0, 1.0, op.number)
            elif op.code == Code.SOFTPLUS:
                slope = sigmoid(load(values, source, lane))
            else:
                y = load(values, op.out + row, lane)
                slope = 1.0 - y * y if op.code == Code.TANH else y * (1.0 - y)
            add_to(grads, source, lane, slope * load(grads, op.out + row, lane))


@kernel
def pool(op: Op, index: Index, values: Array) -> None:
    """The greatest of each step's inputs, or their softmax."""
    for step in range(op.steps):
        at, out = op.at + step * op.width, op.out + step * op.size
        for lane in range(0, ROW, WIDE):
            peak, total = load(values, item(index, at), lane), spread(0.0)
            for k in range(1, op.width):
                x = load(values, item(index, at + k), lane)
                peak = where_above(x, peak, x, peak)
            if op.code == Code.MAX:
                store(values, out, lane, peak)
                continue
            for k in range(op.width):
                share = exp(load(values, item(index, at + k), lane) - peak)
                store(values, out + k, lane, share)
                total = total + share
            total = 1.0 / total
            for k in range(op.width):
                store(values, out + k, lane, load(values, out + k, lane) * total)


@kernel
def pool_backward(op: Op, index: Index, values: Array, grads: Array) -> None:
    for step in range(op.steps):
        at, out = op.at + step * op.width, op.out + step * op.size
        for lane in range(0, ROW, WIDE):
            if op.code == Code.MAX:
                peak, unspent = load(values, out, lane), load(grads, out, lane)
                for k in range(op.width):
                    x = load(values, item(index, at + k), lane)
                    add_to(grads, item(index, at + k), lane, where_above(peak, x, 0.0, unspent))
                    unspent = where_above(peak, x, unspent, 0.0)
                continue
            mean = spread(0.0)
            for k in range(op.width):
                mean = mean + load(values, out + k, lane) * load(grads, out + k, lane)
            for k in range(op.width):
                add_to(
                    grads, item(index, at + k), lane, load(values, out + k, lane) * (load(grads, out + k, lane) - mean)
                )


@kernel
def draw_mask(op: Op, values: Array, draw: int) -> None:
    """Each lane hashes its place with `draw`, so that no generator is shared. With no draw, nothing is dropped."""
    keep, cut = np.float32(1 / (1 - op.number) if draw else 1), np.uint32(op.number * 2**32 if draw else 0)
    for row in range(op.out, op.out + op.steps):
        for lane in range(ROW):
            bits = np.uint32(np.uint32(row * ROW + lane) * np.uint32(0x9E3779B1) + np.uint32(draw))
            bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
            bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
            values[np.uint64(row), lane] = keep if bits >= cut else np.float32(0)
