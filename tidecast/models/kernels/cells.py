"""One step of a recurrent cell, with its gates in torch's order. Backward, the gates give way to their gradients.

The index lists the first row of: the gates, the state before, and what is the cell's own. That is the last state's
share of the gates for a GRU, and the memory before and after for an LSTM.
"""

from tidecast.models.kernels.lanes import ROW, WIDE, Array, add_to, kernel, load, sigmoid, store, tanh
from tidecast.models.kernels.products import Op
from tidecast.models.kernels.program import Code, Index


@kernel
def cell(op: Op, index: Index, v: Array) -> None:
    n, gates, before, own, after = op.size, index[op.at], index[op.at + 1], index[op.at + 2], index[op.at + 3]
    for h in range(n):
        g = gates + h
        for b in range(0, ROW, WIDE):
            if op.code == Code.RNN:
                state = tanh(load(v, g, b))
            elif op.code == Code.LSTM:
                admit, forget = sigmoid(load(v, g, b)), sigmoid(load(v, g + n, b))
                candidate, emit = tanh(load(v, g + 2 * n, b)), sigmoid(load(v, g + 3 * n, b))
                memory = forget * load(v, own + h, b) + admit * candidate
                state = emit * tanh(memory)
                store(v, g, b, admit)
                store(v, g + n, b, forget)
                store(v, g + 2 * n, b, candidate)
                store(v, g + 3 * n, b, emit)
                store(v, after + h, b, memory)
            else:
                reset = sigmoid(load(v, g, b) + load(v, own + h, b))
                update = sigmoid(load(v, g + n, b) + load(v, own + n + h, b))
                candidate = tanh(load(v, g + 2 * n, b) + reset * load(v, own + 2 * n + h, b))
                state = candidate + update * (load(v, before + h, b) - candidate)
                store(v, g, b, reset)
                store(v, g + n, b, update)
                store(v, g + 2 * n, b, candidate)
            store(v, op.out + h, b, state)


@kernel
def cell_backward(op: Op, index: Index, v: Array, grads: Array) -> None:
    """An LSTM carries the gradient of its memory back in rows of their own, which the index lists last."""
    n, gates, before, own, after = op.size, index[op.at], index[op.at + 1], index[op.at + 2], index[op.at + 3]
    for h in range(n):
        g = gates + h
        for b in range(0, ROW, WIDE):
            d = load(grads, op.out + h, b)
            if op.code == Code.RNN:
                state = load(v, op.out + h, b)
                store(v, g, b, d * (1.0 - state * state))
            elif op.code == Code.LSTM:
                admit, forget = load(v, g, b), load(v, g + n, b)
                candidate, emit = load(v, g + 2 * n, b), load(v, g + 3 * n, b)
                squashed, carry = tanh(load(v, after + h, b)), index[op.at + 4] + h
                d_memory = load(grads, carry, b) + d * emit * (1.0 - squashed * squashed)
                store(v, g, b, d_memory * candidate * admit * (1.0 - admit))
                store(v, g + n, b, d_memory * load(v, own + h, b) * forget * (1.0 - forget))
                store(v, g + 2 * n, b, d_memory * admit * (1.0 - candidate * candidate))
                store(v, g + 3 * n, b, d * squashed * emit * (1.0 - emit))
                store(grads, carry, b, d_memory * forget)
            else:
                reset, update, candidate = load(v, g, b), load(v, g + n, b), load(v, g + 2 * n, b)
                d_candidate = d * (1.0 - update) * (1.0 - candidate * candidate)
                d_update = d * (load(v, before + h, b) - candidate) * update * (1.0 - update)
                d_reset = d_candidate * load(v, own + 2 * n + h, b) * reset * (1.0 - reset)
                for rows, last in ((g, d_candidate), (own + h, d_candidate * reset)):
                    store(v, rows, b, d_reset)
                    store(v, rows + n, b, d_update)
                    store(v, rows + 2 * n, b, last)
                add_to(grads, before + h, b, d * update)
