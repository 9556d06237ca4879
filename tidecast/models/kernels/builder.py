"""Writes a program, an operation at a time. Tensors here are arrays of row numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidecast.models.kernels.program import FORECAST, ONES, OP, WINDOW, Code, Program

Rows = NDArray[np.int64]
MOST_ROWS = 1_000_000  # 512 MB, with their gradients


class Unsupported(Exception):
    """No kernel stands in for something that the module does."""


class Builder:
    def __init__(self, window_size: int, owners: NDArray[np.int64]) -> None:
        """`owners` has the player of each of the module's weights."""
        self.owners = owners
        self.hangs, self.constants = np.zeros(MOST_ROWS, np.uint8), np.zeros(MOST_ROWS, np.float32)
        self.constants[ONES], self.row_count, self.weight_count = 1, WINDOW + window_size, 0
        self.ops: list[dict[str, Any]] = []
        self.reads: list[Rows] = []  # by each op
        self.index: list[int] = []
        self.matrices: dict[int, Rows] = {}  # by where each starts: its weights' places in the module
        self.products: dict[bytes, tuple[Rows, Rows]] = {}  # by its output rows, the inputs and matrix of each

    def new_rows(self, *shape: int) -> Rows:
        first, self.row_count = self.row_count, self.row_count + int(np.prod(shape))
        if self.row_count > MOST_ROWS:
            raise Unsupported("too large")
        return np.arange(first, self.row_count).reshape(shape)

    def constant(self, numbers: Any) -> Rows:
        rows = self.new_rows(*np.shape(numbers))
        self.constants[rows] = numbers
        return rows

    def listed(self, rows: Any) -> int:
        at = len(self.index)
        self.index += np.ravel(rows).tolist()
        return at

    def hanging(self, rows: Rows) -> int:
        return int(np.bitwise_or.reduce(self.hangs[rows], axis=None))

    def emit(self, code: Code, out: Rows, reads: Rows, hangs: int = 0, **fields: Any) -> Rows:
        """`out` is (steps, size)."""
        left = self.hanging(reads)
        self.hangs[out] |= left | hangs
        shape = {"out": out[0, 0], "steps": len(out), "size": out.shape[1], "width": reads.shape[-1]}
        at = {} if "at" in fields else {"at": self.listed(reads)}
        self.ops.append({"code": code, "hangs": left | hangs, "left": left, **shape, **at, **fields})
        self.reads.append(reads)
        return out

    def matrix(self, places: Rows) -> tuple[int, int]:
        """Where it starts among the weights, and its player's bit."""
        start = next((start for start, known in self.matrices.items() if np.array_equal(known, places)), None)
        if start is None or places.min() < 0:
            start, self.weight_count = self.weight_count, self.weight_count + places.size
            self.matrices[start] = places
        return start, 1 << int(self.owners[places.max()])

    def product(self, inputs: Rows, places: Rows, out: Rows, folds: bool = False, **fields: Any) -> dict[str, Any]:
        """Has the matrix weighed over all its steps, and returns the fields for each LINEAR that applies it."""
        has_bias = places.shape[1] > inputs.shape[1]
        earlier = self.products.get(inputs.tobytes()) if folds and has_bias else None
        start, player = self.matrix(places)
        if (
            earlier
            and earlier[0].shape[1] <= inputs.shape[1]
            and earlier[1].shape == (inputs.shape[1], earlier[0].shape[1] + 1)
        ):
            inputs, inner = earlier
            at = self.listed([start, self.matrix(inner)[0]])
            start, _ = self.matrix(np.full((len(places), inner.shape[1]), -1))
            self.emit(
                Code.FOLD, out, inputs[:, :0], player, at=at, matrix=start, steps=len(inner), width=inner.shape[1]
            )
        columns = np.column_stack([inputs, np.full(len(inputs), ONES)]) if has_bias else inputs
        fields |= {"at": self.listed(columns), "matrix": start, "number": has_bias}
        self.emit(Code.WEIGH, out, columns[:, :0], player, **fields, width=columns.shape[1])
        return {**fields, "hangs": player, "columns": columns}

    def apply(self, product: dict[str, Any], out: Rows, steps: slice, **changes: Any) -> Rows:
        fields = product | changes
        columns = fields.pop("columns")
        fields["at"] += (steps.start or 0) * columns.shape[1]
        return self.emit(Code.LINEAR, out[steps], columns[steps], **fields)

    def linear(self, inputs: Rows, places: Rows) -> Rows:
        """From (steps, width) to (steps, size). A last column of `places` beyond the width is the bias."""
        out = self.new_rows(len(inputs), len(places))
        self.products[out.tobytes()] = inputs, places
        return self.apply(self.product(inputs, places, out), out, slice(None))

    def dot(self, left: Rows, right: Rows) -> Rows:
        """Summed over the last axis."""
        left, right = np.broadcast_arrays(left, right)
        out, sides = self.new_rows(left[..., 0].size, 1), {"left": self.hanging(left), "right": self.hanging(right)}
        self.emit(Code.DOT, out, np.stack([left, right], axis=-1), width=left.shape[-1], **sides)
        return out.reshape(left.shape[:-1])

    def each(self, code: Code, rows: Rows, number: float = 0) -> Rows:
        reads = rows.reshape(-1, 1)[:, : int(code != Code.NOISE)]
        return self.emit(code, self.new_rows(rows.size, 1), reads, number=number).reshape(rows.shape)

    def pool(self, code: Code, rows: Rows) -> Rows:
        """Over the last axis."""
        groups = rows.reshape(-1, rows.shape[-1])
        out = self.new_rows(len(groups), 1 if code == Code.MAX else rows.shape[-1])
        return self.emit(code, out, groups).reshape(*rows.shape[:-1], -1)

    def recurrent(self, code: Code, inputs: Rows, entering: Rows, returning: Rows) -> Rows:
        """One layer from a state of zeros: from (steps, width) to (steps, size)."""
        steps, size = len(inputs), len(entering) // {Code.RNN: 1, Code.GRU: 3, Code.LSTM: 4}[code]
        states, gates = self.new_rows(steps + 1, size), self.new_rows(steps, len(entering))
        echoes = self.new_rows(*gates.shape) if code == Code.GRU else gates
        memories = self.new_rows(steps + 2, size) if code == Code.LSTM else np.vstack([echoes[:, :1]] * 3)
        entry = self.product(inputs, entering, gates, folds=True, in_place=True)
        echo = self.product(states[:-1], returning, echoes, in_place=True, first=size * (steps == 1))
        for t in range(steps):
            step = slice(t, t + 1)
            self.apply(entry, gates, step)
            self.apply(echo, echoes, step, adds=echoes is gates, first=size * (t == 0))
            at = self.listed([gates[t, 0], states[t, 0], memories[t, 0], memories[t + 1, 0], memories[-1, 0]])
            self.emit(code, states[t + 1 : t + 2], np.hstack([gates[t], echoes[t], states[t]]), at=at, first=t == 0)
        return states[1:]

    def finish(self, outputs: Sequence[int]) -> Program:
        """`outputs` are the rows of the forecast, and of each player's loss."""
        needed = np.zeros(self.row_count, np.uint8)
        for turn, row in enumerate(outputs, -1):
            needed[row] |= FORECAST if turn < 0 else 1 << turn
        ops = np.zeros(len(self.ops), OP)
        for op, fields, reads in reversed(list(zip(ops, self.ops, self.reads, strict=True))):
            for name, value in fields.items():
                op[name] = value
            rows = op["size"] * (1 if op["code"] == Code.FOLD else op["steps"])
            op["needed"] = np.bitwise_or.reduce(needed[op["out"] : op["out"] + rows])
            needed[reads] |= int(op["needed"])
        order = np.concatenate([places.ravel() for places in self.matrices.values()])
        if len(np.unique(order[order >= 0])) < (order >= 0).sum():
            raise Unsupported("a weight serves in two matrices")
        spans = [(at, at + m.size, self.owners[m.max()]) for at, m in self.matrices.items() if m.min() >= 0]
        index, constants = np.array(self.index, np.int32), self.constants[: self.row_count].copy()
        return Program(
            ops[ops["needed"] != 0], index, constants, np.array(outputs, np.int32), order, np.array(spans, np.int64)
        )
