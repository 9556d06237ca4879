"""Runs a program: a whole epoch, Adam included, is one compiled call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.models.contract import Rows
from tidecast.models.kernels.activations import activate, activate_backward, draw_mask, pool, pool_backward
from tidecast.models.kernels.cells import cell, cell_backward
from tidecast.models.kernels.lanes import ROW, Array, aligned_rows, item, kernel
from tidecast.models.kernels.products import dot, dot_backward, fold, linear, linear_backward, weigh
from tidecast.models.kernels.program import FORECAST, LABEL, WINDOW, Code, Program

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
EVERY = -1


class Memory(NamedTuple):
    values: Array  # (row, lane)
    grads: Array
    weights: Array
    slopes: Array  # the gradient of the weights
    mean: Array  # Adam's moments
    square: Array
    scratch: Array


class Lesson(NamedTuple):
    batch_size: int
    rate: float
    decays: Floats  # of each player's weights
    root: bool  # whether the loss is the root of the mean


def allot(program: Program) -> Memory:
    values, grads = aligned_rows(len(program.constants)), aligned_rows(len(program.constants))
    values[:] = program.constants[:, None]
    return Memory(values, grads, *np.zeros((4, len(program.order)), np.float32), np.zeros(16, np.float32))  # type: ignore[call-arg]


@kernel
def forward(program: Program, memory: Memory, needed: int, stale: int, draw: int) -> None:
    """Runs what is `needed`; unless `stale` is EVERY, only what hangs on those players."""
    index, values, weights = program.inputs, memory.values, memory.weights
    for op in program.ops:
        if not op.needed & needed or op.code == Code.WEIGH or not (stale == EVERY or op.hangs & stale):
            continue
        if op.code == Code.LINEAR:
            linear(op, index, weights, values)
        elif op.code == Code.FOLD:
            fold(op, index, weights, memory.slopes, False)
        elif op.code == Code.DOT:
            dot(op, index, values)
        elif op.code <= Code.MAX:
            pool(op, index, values)
        elif op.code == Code.NOISE:
            draw_mask(op, values, draw)
        elif op.code <= Code.GRU:
            cell(op, index, values)
        else:
            activate(op, index, values)


@kernel
def backward(program: Program, memory: Memory, turn: int, count: int, share: float) -> None:
    """Adds to `slopes` the gradient of a player's loss on the first `count` lanes, each weighted by `share`."""
    index, values, grads, weights, player = program.inputs, memory.values, memory.grads, memory.weights, 1 << turn
    for op in program.ops:
        if op.hangs & op.needed & player and not op.in_place and op.code not in (Code.WEIGH.value, Code.FOLD.value):
            grads[op.out : op.out + op.steps * op.size] = 0
            if op.code == Code.LSTM and op.first:
                grads[index[op.at + 4] : index[op.at + 4] + op.size] = 0
    grads[program.outputs[1 + turn], :count] = share
    for place in range(len(program.ops) - 1, -1, -1):
        op = program.ops[place]
        if not op.hangs & op.needed & player:
            continue
        source = values if op.in_place else grads
        if op.code == Code.LINEAR:
            if op.left & player:
                linear_backward(op, index, weights, source, grads)
        elif op.code == Code.WEIGH:
            weigh(op, index, values, source, memory.slopes, memory.scratch)
        elif op.code == Code.FOLD:
            fold(op, index, weights, memory.slopes, True)
        elif op.code == Code.DOT:
            dot_backward(op, index, values, grads, player)
        elif op.code <= Code.MAX:
            pool_backward(op, index, values, grads)
        elif op.code <= Code.GRU:
            cell_backward(op, index, values, grads)
        else:
            activate_backward(op, index, values, grads)


@kernel
def read_windows(values: Array, features: Array, ends: Rows, length: int) -> None:
    """Spare lanes keep stale numbers, which no gradient counts."""
    size = length * features.shape[1]
    for lane in range(len(ends)):
        start = (ends[lane] + 1) * features.shape[1] - size
        for k in range(size):
            values[np.uint64(WINDOW + k), np.uint64(lane)] = item(features, start + k)


# All of fastmath but the promise of finite numbers: a fit that diverges must show it.
@compiled(_nrt=False, fastmath={"reassoc", "contract", "arcp", "nsz"})
def adam(memory: Memory, span: NDArray[np.int64], rate: float, decay: float, scale: float, step: int) -> None:
    f32, part = np.float32, slice(span[0], span[1])
    weights, slopes, mean, square = memory.weights[part], memory.slopes[part], memory.mean[part], memory.square[part]
    stride, correction = f32(rate / (1 - BETA1**step)), f32(1 / np.sqrt(1 - BETA2**step))
    for i in range(len(weights)):
        slope = f32(scale) * slopes[i] + f32(decay) * weights[i]
        mean[i] += f32(1 - BETA1) * (slope - mean[i])
        square[i] += f32(1 - BETA2) * (slope * slope - square[i])
        weights[i] -= stride * mean[i] / (np.sqrt(square[i]) * correction + f32(EPSILON))
        slopes[i] = 0


@kernel
def find_slopes(
    program: Program, memory: Memory, features: Array, length: int, ends: Rows, labels: Array, turn: int, draw: int
) -> float:
    """Of one player's mean loss on one batch, which it returns."""
    loss = 0.0
    for first in range(0, len(ends), ROW):
        count = min(ROW, len(ends) - first)
        if turn and len(ends) <= ROW:
            forward(program, memory, 1 << turn, 1 << (turn - 1), 0)  # the rest still holds from the turn before
        else:
            read_windows(memory.values, features, ends[first : first + count], length)
            for lane in range(count):
                memory.values[LABEL, lane] = labels[first + lane]
            forward(program, memory, EVERY, EVERY, (draw + first) * 0x632BE5AB | 1)
        for lane in range(count):
            loss += memory.values[program.outputs[1 + turn], lane] / len(ends)
        backward(program, memory, turn, count, 1 / len(ends))
    return loss


@kernel
def run_epoch(
    program: Program,
    memory: Memory,
    features: Array,
    length: int,
    ends: Rows,
    labels: Array,
    lesson: Lesson,
    steps: int,
    draw: int,
) -> int:
    """Returns the steps taken so far."""
    for first in range(0, len(ends), lesson.batch_size):
        batch, steps = slice(first, first + lesson.batch_size), steps + 1
        for turn, decay in enumerate(lesson.decays):
            loss = find_slopes(program, memory, features, length, ends[batch], labels[batch], turn, draw + first)
            for span in program.spans:
                if span[2] == turn:
                    adam(memory, span, lesson.rate, decay, 0.5 / np.sqrt(loss) if lesson.root else 1.0, steps)
    return steps


@kernel
def run_forward(program: Program, memory: Memory, features: Array, length: int, ends: Rows, scores: Floats) -> None:
    for first in range(0, len(ends), ROW):
        batch = ends[first : first + ROW]
        read_windows(memory.values, features, batch, length)
        forward(program, memory, FORECAST, EVERY, 0)
        for lane in range(len(batch)):
            scores[first + lane] = memory.values[program.outputs[0], lane]
