"""Turns a torch module into a program, by running it on one window of row numbers in place of values.

What only moves numbers about runs as it is, and so costs nothing later. What computes is handed to the builder.
"""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tidecast.models.kernels.builder import Builder, Rows, Unsupported
from tidecast.models.kernels.program import LABEL, ONES, WINDOW, Code, Program

MOVES = {
    *["__getitem__", "cat", "chunk", "contiguous", "expand", "flatten", "flip", "float", "narrow", "permute"],
    *["reshape", "select", "split", "squeeze", "stack", "transpose", "unbind", "unflatten", "unsqueeze", "view"],
    *["__len__", "device", "dim", "dtype", "mT", "ndim", "shape", "size"],
}


class Trace(torch.Tensor):
    """Holds row numbers."""


class Tracer(torch.overrides.TorchFunctionMode):
    """Each method that is named after a torch function takes its arguments, and gives rows."""

    def __init__(self, builder: Builder, places: dict[int, Rows]) -> None:
        super().__init__()
        self.builder, self.places = builder, places

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, function.__name__
        tensors = [x for x in torch.utils._pytree.tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(isinstance(tensor, Trace) for tensor in tensors):
            return function(*args, **kwargs)
        if name == "__get__":
            name = function.__self__.__name__
        if name in MOVES and all(isinstance(tensor, Trace) for tensor in tensors):
            return function(*args, **kwargs)
        handler = getattr(self, f"on_{name.strip('_')}", None)
        if handler is None or not torch.is_grad_enabled():
            raise Unsupported(name)
        in_place = kwargs.pop("inplace", False) or (name.endswith("_") and not name.startswith("_"))
        result = torch.utils._pytree.tree_map_only(np.ndarray, as_trace, handler(*args, **kwargs))
        return args[0].copy_(result) if in_place else result

    def rows(self, tensor: Any) -> Rows:
        if isinstance(tensor, Trace):
            return np.asarray(tensor.numpy(), np.int64)
        if getattr(tensor, "requires_grad", False):
            raise Unsupported("a weight outside a matrix")
        return self.builder.constant(np.asarray(tensor))

    def matrix(self, weight: torch.Tensor, bias: torch.Tensor | None) -> Rows:
        return np.column_stack(
            [self.places[id(part)].reshape(len(weight), -1) for part in (weight, bias) if part is not None]
        )

    def on_linear(self, x: Trace, weight: torch.Tensor, bias: torch.Tensor | None = None) -> Rows:
        inputs = self.rows(x).reshape(-1, weight.shape[1])
        return self.builder.linear(inputs, self.matrix(weight, bias)).reshape(*x.shape[:-1], -1)

    def on_conv2d(
        self, x: Trace, weight: torch.Tensor, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
    ) -> Rows:
        if groups != 1:
            raise Unsupported("groups")
        flat = x.dim() == 3
        sizes = [(1, *size) if flat else size for size in (weight.shape[2:], dilation, stride)]
        image, padding = (x[:, :, None], (0, *padding)) if flat else (x, padding)
        patches = functional.unfold(image, sizes[0], sizes[1], padding, sizes[2])
        shape = (torch.conv1d if flat else torch.conv2d)(x, weight, None, stride, padding[flat:], dilation).shape
        return self.builder.linear(self.rows(patches)[0].T, self.matrix(weight, bias)).T.reshape(shape)

    on_conv1d = on_conv2d

    def cell(
        self,
        code: Code,
        x: Trace,
        first: Any,
        weights: Any,
        biased: bool,
        layers: int,
        dropout: float,
        _: bool,
        two_way: bool,
        batch_first: bool,
    ) -> Any:
        firsts = first if code == Code.LSTM else [first]
        if (
            two_way
            or not biased
            or len(weights) != 4 * layers
            or any(isinstance(part, Trace) or part.requires_grad or part.any() for part in firsts)
        ):
            raise Unsupported("a cell with options")
        states, lasts = self.rows(x).reshape(-1, x.shape[-1]), []
        for layer in range(layers):
            w_in, w_back, b_in, b_back = weights[4 * layer : 4 * layer + 4]
            inputs = self.on_dropout(as_trace(states), dropout) if layer else states
            states = self.builder.recurrent(code, inputs, self.matrix(w_in, b_in), self.matrix(w_back, b_back))
            lasts.append(states[-1:])
        # No kernel passes a gradient to an LSTM's last memory. NaN makes any use of it fail the check.
        memory = [self.builder.constant(np.full(np.shape(lasts), np.nan))] * (code == Code.LSTM)
        return states[None] if batch_first else states[:, None], np.stack(lasts), *memory

    def on_rnn_tanh(self, *args: Any) -> Any:
        return self.cell(Code.RNN, *args)

    def on_lstm(self, *args: Any) -> Any:
        return self.cell(Code.LSTM, *args)

    def on_gru(self, *args: Any) -> Any:
        return self.cell(Code.GRU, *args)

    def on_pad(self, x: Trace, pad: Any, mode: str = "constant", value: float | None = None) -> Any:
        if value:
            raise Unsupported("padding with a number")
        return functional.pad(x, pad, mode)  # row 0 is zeros

    def weighted(self, terms: list[Any], weights: list[float]) -> Rows:
        return self.builder.dot(np.stack(np.broadcast_arrays(*map(self.rows, terms)), axis=-1), self.rows(weights))

    def on_add(self, a: Any, b: Any) -> Rows:
        return self.weighted([a, b], [1, 1])

    def on_sub(self, a: Any, b: Any) -> Rows:
        return self.weighted([a, b], [1, -1])

    def on_rsub(self, a: Any, b: Any) -> Rows:
        return self.on_sub(b, a)

    def on_neg(self, a: Trace) -> Rows:
        return self.on_mul(a, -1)

    def on_mul(self, a: Any, b: Any) -> Rows:
        return self.builder.dot(self.rows(a)[..., None], self.rows(b)[..., None])

    def on_div(self, a: Trace, b: float) -> Rows:
        if isinstance(b, Trace):
            raise Unsupported("division")
        return self.on_mul(a, 1 / b)

    def on_square(self, a: Trace) -> Rows:
        return self.on_mul(a, a)

    def on_matmul(self, a: Any, b: Any) -> Rows:
        return self.builder.dot(self.rows(a)[..., None, :], self.rows(b).swapaxes(-1, -2)[..., None, :, :])

    on_bmm = on_matmul

    def on_sum(self, x: Trace, dim: int, keepdim: bool = False, share: float = 1) -> Rows:
        sums = self.builder.dot(
            np.moveaxis(self.rows(x), dim, -1), self.rows([share]) if share != 1 else np.array([ONES])
        )
        return np.expand_dims(sums, dim) if keepdim else sums

    def on_mean(self, x: Trace, dim: int, keepdim: bool = False) -> Rows:
        return self.on_sum(x, dim, keepdim, 1 / x.shape[dim])

    def on_softmax(self, x: Trace, dim: int, **_: Any) -> Rows:
        return np.moveaxis(self.builder.pool(Code.SOFTMAX, np.moveaxis(self.rows(x), dim, -1)), -1, dim)

    def on_scaled_dot_product_attention(self, queries: Trace, keys: Trace, values: Trace) -> Rows:
        scores = self.on_matmul(as_trace(self.on_mul(queries, queries.shape[-1] ** -0.5)), keys.transpose(-1, -2))
        return self.on_matmul(as_trace(self.on_softmax(as_trace(scores), -1)), values)

    def on_max_pool1d(self, x: Trace, kernel_size: int, stride: int | None = None, **options: Any) -> Rows:
        if options.get("padding") or options.get("dilation", 1) != 1 or options.get("ceil_mode"):
            raise Unsupported("pooling with options")
        return self.builder.pool(Code.MAX, self.rows(x.unfold(-1, kernel_size, stride or kernel_size)))[..., 0]

    def on_dropout(self, x: Trace, p: float = 0.5, training: bool = True) -> Rows:
        rows = self.rows(x)
        return (
            self.builder.dot(rows[..., None], self.builder.each(Code.NOISE, rows, p)[..., None])
            if p and training
            else rows
        )

    def on_leaky_relu(self, x: Trace, negative_slope: float = 0.01) -> Rows:
        return self.builder.each(Code.LEAKY_RELU, self.rows(x), negative_slope)

    def on_relu(self, x: Trace) -> Rows:
        return self.on_leaky_relu(x, 0)

    def on_abs(self, x: Trace) -> Rows:
        return self.on_leaky_relu(x, -1)

    def on_tanh(self, x: Trace) -> Rows:
        return self.builder.each(Code.TANH, self.rows(x))

    def on_sigmoid(self, x: Trace) -> Rows:
        return self.builder.each(Code.SIGMOID, self.rows(x))

    def on_softplus(self, x: Trace) -> Rows:
        return self.builder.each(Code.SOFTPLUS, self.rows(x))


def as_trace(rows: Rows) -> Trace:
    return torch.from_numpy(rows.astype(np.float32)).as_subclass(Trace)


def trace(objective: Any, steps: int, features: int) -> Program:
    """Of an `Objective`. Raises Unsupported, or whatever a torch function does that was given row numbers."""
    state = dict(sorted(objective.state_dict(keep_vars=True).items()))
    turns = {id(weight): turn for turn, player in enumerate(objective.players()) for weight in player}
    bounds = np.cumsum([0, *(tensor.numel() for tensor in state.values())])
    places = {
        id(tensor): np.arange(*bounds[i : i + 2]) for i, tensor in enumerate(state.values()) if id(tensor) in turns
    }
    if len(places) < len(state):
        raise Unsupported("state that is frozen or shared")
    builder = Builder(steps * features, np.repeat([turns[id(tensor)] for tensor in state.values()], np.diff(bounds)))
    window = as_trace(np.arange(WINDOW, WINDOW + steps * features).reshape(1, steps, features))
    with Tracer(builder, places):
        forecast, losses = objective.train()(window, as_trace(np.array([LABEL])))
    return builder.finish([int(row) for row in (forecast, *losses)])
