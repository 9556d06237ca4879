"""A network as a list of operations on rows. A row is one number of the network, for each window of a batch."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.models.kernels.lanes import Array

Index = NDArray[np.int32]

ZEROS, ONES, LABEL, WINDOW = range(4)  # the first rows; the window takes as many as it has numbers
FORECAST = 1 << 7  # in `needed`, beside a bit for each player's loss


class Code(IntEnum):
    LINEAR = 0  # for each step, `size` rows from `width`: a matrix product
    WEIGH = 1  # nothing forward. Backward, the gradient of that matrix, over all its steps at once
    FOLD = 2  # makes one matrix of two that follow each other
    DOT = 3  # for each row, a sum of `width` products of two rows
    SOFTMAX = 4
    MAX = 5
    NOISE = 6  # a dropout mask
    RNN = 7  # one step of a cell
    LSTM = 8
    GRU = 9
    LEAKY_RELU = 10
    TANH = 11
    SIGMOID = 12
    SOFTPLUS = 13


FIELDS = [
    "code",
    "out",  # the first row that it writes, of steps x size
    "steps",
    "size",
    "width",
    "at",  # where in the index its input rows are listed
    "matrix",  # where in the weights
    "first",  # the first column that meets anything but zeros
    "adds",  # to what the rows hold
    "in_place",  # a cell has left the gradient in the rows themselves
    # Bits of the players whose weights it hangs on: itself, through its first input, and through its second.
    "hangs",
    "left",
    "right",
    "needed",
]
OP = np.dtype([*((name, np.int64) for name in FIELDS), ("number", np.float64)])


class Program(NamedTuple):
    """Players take turns, each with its own weights and loss. All but a GAN have one."""

    ops: NDArray[np.void]
    inputs: Index  # the index, in which each operation lists its input rows
    constants: Array  # what each row starts as
    outputs: Index  # the row of the forecast, and of each player's loss
    order: NDArray[np.int64]  # each weight's place among the module's, flattened in order of name; -1 for a folded one
    spans: NDArray[np.int64]  # each matrix's first weight, the one after its last, and its player
