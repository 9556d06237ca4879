"""Matrix products on rows that an index names, so that padding, transposing and convolving copy nothing.

BLAS is no use at this size: OpenBLAS takes a lock on each call, so two threads run no faster than one. Here
each lane also sums in the same order, so a window's forecast cannot depend on its place in the batch.
"""

from typing import Any

import numpy as np

from tidecast.compiled import compiled
from tidecast.models.kernels.lanes import (
    NARROW,
    ROW,
    WIDE,
    Array,
    Vector,
    add_to,
    inline,
    item,
    kernel,
    load,
    load_narrow,
    spread,
    spread_narrow,
    store,
    totals,
)
from tidecast.models.kernels.program import Index

Op = Any
TILE = 6  # rows of a product at a time
CACHED_STEPS = 8  # whose rows stay near while a gradient's tiles pass over them


@inline
def scaled_sums(sums: Vector, x: Vector, weights: Array, at: int, places: Any) -> Vector:
    return (
        sums[0] + item(weights, at + places[0]) * x,
        sums[1] + item(weights, at + places[1]) * x,
        sums[2] + item(weights, at + places[2]) * x,
        sums[3] + item(weights, at + places[3]) * x,
        sums[4] + item(weights, at + places[4]) * x,
        sums[5] + item(weights, at + places[5]) * x,
    )


@inline
def tile_of(first: int, count: int, stride: int) -> Any:
    """The last tile repeats its last row."""
    a, b, c = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
    d, e = min(first + 4, count - 1), min(first + 5, count - 1)
    return first * stride, a * stride, b * stride, c * stride, d * stride, e * stride


@inline
def put(target: Array, row: int, lane: int, vector: Vector, adds: bool) -> None:
    store(target, row, lane, vector + load(target, row, lane) if adds else vector)


@kernel
def linear(op: Op, index: Index, weights: Array, values: Array) -> None:
    size, width, adds, zero = op.size, op.width, op.adds != 0, spread(0.0)
    for step in range(op.steps):
        at, out = op.at + step * width, op.out + step * size
        for lane in range(0, ROW, WIDE):
            for i in range(0, size, TILE):
                places, sums = tile_of(i, size, width), (zero, zero, zero, zero, zero, zero)
                for k in range(op.first, width):
                    sums = scaled_sums(sums, load(values, item(index, at + k), lane), weights, op.matrix + k, places)
                put(values, out + i, lane, sums[0], adds)
                for r in range(1, TILE):
                    if i + r < size:
                        put(values, out + i + r, lane, pick(sums, r), adds)


@inline
def pick(sums: Vector, r: int) -> Vector:
    """Indexing a tuple by a variable would move it from the registers to memory."""
    return sums[1] if r == 1 else sums[2] if r == 2 else sums[3] if r == 3 else sums[4] if r == 4 else sums[5]


@kernel
def linear_backward(op: Op, index: Index, weights: Array, source: Array, grads: Array) -> None:
    """To the inputs, of which the bias is none. `source` holds the gradient of the outputs."""
    size, width, zero = op.size, op.width, spread(0.0)
    inputs = width - int(op.number)
    for step in range(op.steps):
        at, out = op.at + step * width, op.out + step * size
        for lane in range(0, ROW, WIDE):
            for k in range(op.first, inputs, TILE):
                places, sums = tile_of(k, inputs, 1), (zero, zero, zero, zero, zero, zero)
                for i in range(size):
                    sums = scaled_sums(sums, load(source, out + i, lane), weights, op.matrix + i * width, places)
                add_to(grads, item(index, at + k), lane, sums[0])
                for r in range(1, TILE):
                    if k + r < inputs:
                        add_to(grads, item(index, at + k + r), lane, pick(sums, r))


@inline
def products(sums: Vector, x: Vector, ys: Vector) -> Vector:
    return sums[0] + x * ys[0], sums[1] + x * ys[1], sums[2] + x * ys[2], sums[3] + x * ys[3]


@inline
def four(array: Array, rows: Any, lane: int) -> Vector:
    return (
        load_narrow(array, rows[0], lane),
        load_narrow(array, rows[1], lane),
        load_narrow(array, rows[2], lane),
        load_narrow(array, rows[3], lane),
    )


@kernel
def weigh(op: Op, index: Index, values: Array, source: Array, slopes: Array, scratch: Array) -> None:
    """Adds to the matrix's gradient each output's gradient times each input, over every step and lane."""
    size, width, zero = op.size, op.width, spread_narrow(0.0)
    zeros = zero, zero, zero, zero
    for start in range(0, op.steps, CACHED_STEPS):
        for i in range(0, size, 4):
            rows = tile_of(i, size, 1)
            for k in range(op.first, width, 4):
                columns, tile = tile_of(k, width, 1), (zeros, zeros, zeros, zeros)
                for step in range(start, min(start + CACHED_STEPS, op.steps)):
                    at, out = op.at + step * width, op.out + step * size
                    outs = out + rows[0], out + rows[1], out + rows[2], out + rows[3]
                    ins = (
                        item(index, at + columns[0]),
                        item(index, at + columns[1]),
                        item(index, at + columns[2]),
                        item(index, at + columns[3]),
                    )
                    for lane in range(0, ROW, NARROW):
                        ds, xs = four(source, outs, lane), four(values, ins, lane)
                        tile = (
                            products(tile[0], ds[0], xs),
                            products(tile[1], ds[1], xs),
                            products(tile[2], ds[2], xs),
                            products(tile[3], ds[3], xs),
                        )
                totals(scratch, tile)
                for r in range(min(4, size - i)):
                    for c in range(min(4, width - k)):
                        slopes[np.uint64(op.matrix + (i + r) * width + k + c)] += item(scratch, 4 * r + c)


@compiled(_nrt=False, fastmath={"reassoc", "contract"})
def fold(op: Op, index: Index, weights: Array, slopes: Array, backward: bool) -> None:
    """outer @ inner, each with its bias as the last column; or backward, that matrix's gradient into theirs."""
    size, width, middle = op.size, op.width, op.steps
    outer, inner = index[op.at], index[op.at + 1]
    for i in range(size):
        row, bias = op.matrix + i * width, outer + i * (middle + 1) + middle
        for k in range(width):
            if backward:
                slope = item(slopes, row + k)
                for m in range(middle):
                    slopes[np.uint64(bias - middle + m)] += slope * item(weights, inner + m * width + k)
                    slopes[np.uint64(inner + m * width + k)] += slope * item(weights, bias - middle + m)
            else:
                total = weights[bias] if k == width - 1 else np.float32(0)
                for m in range(middle):
                    total += item(weights, bias - middle + m) * item(weights, inner + m * width + k)
                weights[np.uint64(row + k)] = total
        if backward:
            slopes[bias] += slopes[row + width - 1]
            slopes[row : row + width] = 0


@kernel
def dot(op: Op, index: Index, values: Array) -> None:
    for row in range(op.steps):
        for lane in range(0, ROW, WIDE):
            total = spread(0.0)
            for at in range(op.at + 2 * row * op.width, op.at + 2 * (row + 1) * op.width, 2):
                total = total + load(values, item(index, at), lane) * load(values, item(index, at + 1), lane)
            store(values, op.out + row, lane, total)


@kernel
def dot_backward(op: Op, index: Index, values: Array, grads: Array, player: int) -> None:
    for row in range(op.steps):
        for lane in range(0, ROW, WIDE):
            grad = load(grads, op.out + row, lane)
            for at in range(op.at + 2 * row * op.width, op.at + 2 * (row + 1) * op.width, 2):
                left, right = item(index, at), item(index, at + 1)
                if op.left & player:
                    add_to(grads, left, lane, grad * load(values, right, lane))
                if op.right & player:
                    add_to(grads, right, lane, grad * load(values, left, lane))
