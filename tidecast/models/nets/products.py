"""Small matrix products over a batch, which is the last axis and a multiple of `LANES` long.

BLAS is no use at this size: OpenBLAS takes a lock on each call, so two threads run no faster than one. Here
each lane also sums in the same order, so a window's forecast cannot depend on its place in the batch.
"""

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.models.nets.lanes import LANES, load, multiply_add, spread, store, total

Array = NDArray[np.float32]


@compiled()
def project(weights: Array, source: Array, t: int, target: Array, u: int) -> None:
    """target[u] = weights @ source[t], leaving out any rows of `source` and `target` beyond the weights."""
    rows, columns = weights.shape
    for i in range(0, rows, 4):
        # Four rows at a time; the last tile repeats the last row.
        j, k, m = min(i + 1, rows - 1), min(i + 2, rows - 1), min(i + 3, rows - 1)
        for b in range(0, source.shape[2], LANES):
            first = second = third = fourth = spread(0)
            for c in range(columns):
                x = load(source, (t, c, b))
                first = multiply_add(spread(weights[i, c]), x, first)
                second = multiply_add(spread(weights[j, c]), x, second)
                third = multiply_add(spread(weights[k, c]), x, third)
                fourth = multiply_add(spread(weights[m, c]), x, fourth)
            store(target, (u, i, b), first)
            store(target, (u, j, b), second)
            store(target, (u, k, b), third)
            store(target, (u, m, b), fourth)


@compiled()
def correlate(left: Array, right: Array, target: Array) -> None:
    """target[i, j] = the sum of left[t, i, b] * right[t, j, b] over every step and lane of `left`."""
    rows, columns = target.shape
    for i in range(0, rows, 2):
        for j in range(0, columns, 2):
            k, m = min(i + 1, rows - 1), min(j + 1, columns - 1)
            ij = im = kj = km = spread(0)
            for t in range(len(left)):
                for b in range(0, left.shape[2], LANES):
                    upper, lower = load(left, (t, i, b)), load(left, (t, k, b))
                    near, far = load(right, (t, j, b)), load(right, (t, m, b))
                    ij, im = multiply_add(upper, near, ij), multiply_add(upper, far, im)
                    kj, km = multiply_add(lower, near, kj), multiply_add(lower, far, km)
            target[i, j], target[i, m] = total(ij), total(im)
            target[k, j], target[k, m] = total(kj), total(km)


@compiled()
def multiply(left: Array, right: Array, target: Array) -> None:
    """target = left @ right, for weights, which have no batch axis."""
    for i, j in np.ndindex(target.shape):
        entry = np.float32(0)
        for k in range(len(right)):
            entry += left[i, k] * right[k, j]
        target[i, j] = entry
