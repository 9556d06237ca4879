"""Vectors of floats as Numba values, which LLVM maps to the processor's own registers.

Numba cannot keep a tile of sums in registers by itself. Every array here is rows of `ROW` floats, one for each
window of a batch, and nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from tidecast.compiled import compiled

Array = NDArray[np.float32]
Vector = Any

ROW = 64
# Six wide vectors, or sixteen narrow ones, about fill the registers.
WIDE, NARROW = (
    (64, 16)
    if "+avx512f" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
    else (16, 8)
)
INT = ir.IntType(32)

# These allocate nothing, so their arrays need no reference counts.
kernel = compiled(_nrt=False)
inline = compiled(_nrt=False, forceinline=True)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, count: int) -> None:
        super().__init__(f"lanes{count}")
        self.count = count


register_model(Lanes)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.FloatType(), kind.count))
)


def aligned_rows(count: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros((count + 1) * ROW, np.float32)
    skip = -spare.ctypes.data // spare.itemsize % ROW
    return spare[skip : skip + count * ROW].reshape(count, ROW)


def primitive(result: Callable[..., Any], emit: Callable[..., Any], arity: int) -> Any:
    """`result` gives the type from those of the arguments. `emit` gets a builder and the values."""

    def define(*kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = list(zip(values, signature.args, strict=True))
            return emit(builder, *(lowered(context, builder, *pair, signature.return_type) for pair in pairs))

        return result(*kinds)(*kinds), generate

    forms = [
        lambda _, a: define(a),
        lambda _, a, b: define(a, b),
        lambda _, a, b, c: define(a, b, c),
        lambda _, a, b, c, d: define(a, b, c, d),
    ]
    return intrinsic(forms[arity - 1])


def lowered(context: Any, builder: Any, value: Any, kind: Any, result: Any) -> Any:
    """An array as its address, a whole number in 64 bits, and a float across the result's lanes."""
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    if isinstance(kind, types.Float):
        lanes = ir.VectorType(ir.FloatType(), result.count)
        first = builder.insert_element(lanes(None), context.cast(builder, value, kind, types.float32), INT(0))
        return shuffle(builder, first, first, [0] * result.count)
    return value


def shuffle(builder: Any, left: Any, right: Any, order: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(INT, len(order))(list(order)))


def address(builder: Any, array: Any, row: Any, lane: Any, count: int) -> Any:
    first = builder.gep(array, [builder.add(builder.mul(row, row.type(ROW)), lane)])
    return builder.bitcast(first, ir.VectorType(ir.FloatType(), count).as_pointer())


def loader(count: int) -> Any:
    return primitive(lambda *_: Lanes(count), lambda b, *place: b.load(address(b, *place, count), align=4), 3)  # type: ignore[call-arg]


def emit_store(builder: Any, array: Any, row: Any, lane: Any, vector: Any) -> None:
    builder.store(vector, address(builder, array, row, lane, vector.type.count), align=4)


def emit_totals(builder: Any, target: Any, tile: Any) -> None:
    """Each round adds neighbouring lanes, and so packs two vectors into one."""
    vectors = [builder.extract_value(tile, [i, j]) for i in range(4) for j in range(4)]
    while len(vectors) * NARROW > 16:
        halves = range(0, 2 * NARROW, 2), range(1, 2 * NARROW, 2)
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.fadd(*(shuffle(builder, *pair, half) for half in halves)) for pair in pairs]
    for place, vector in enumerate(vectors):
        emit_store(builder, target, ir.IntType(64)(0), ir.IntType(64)(place * NARROW), vector)


def emit_power_of_two(builder: Any, whole: Any) -> Any:
    ints = ir.VectorType(INT, whole.type.count)
    exponent = builder.add(builder.fptosi(whole, ints), ints([127] * ints.count))
    return builder.bitcast(builder.shl(exponent, ints([23] * ints.count)), whole.type)


def widest(*kinds: Any) -> Any:
    return next(kind for kind in kinds if isinstance(kind, Lanes))


def define_operator(function: Any, instruction: str) -> None:
    apply = primitive(widest, lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]), 2)
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if Lanes in (type(a), type(b)) else None)


for function, instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    define_operator(function, instruction)

load, load_narrow = loader(WIDE), loader(NARROW)  # (array, row, lane)
store = primitive(lambda *_: types.void, emit_store, 4)  # (array, row, lane, vector)
item = primitive(lambda array, _: array.dtype, lambda builder, array, at: builder.load(builder.gep(array, [at])), 2)
spread, spread_narrow = (primitive(lambda _, count=count: Lanes(count), lambda _, x: x, 1) for count in (WIDE, NARROW))
# (a, b, c, d): c where a > b, and else d
where_above = primitive(widest, lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d), 4)
totals = primitive(lambda *_: types.void, emit_totals, 2)  # the sums of 4 x 4 narrow vectors, into an array
power_of_two = primitive(widest, emit_power_of_two, 1)


@inline
def add_to(array: Array, row: int, lane: int, vector: Vector) -> None:
    store(array, row, lane, load(array, row, lane) + vector)


@inline
def tanh(x: Vector) -> Vector:
    """The [9/8] Padé approximant: within 1e-5, and NaN stays NaN."""
    x = where_above(x, 6.29, 6.29, where_above(-6.29, x, -6.29, x))
    s = x * x
    above = (((s + 990.0) * s + 135135.0) * s + 4729725.0) * s + 34459425.0
    below = (((45.0 * s + 13860.0) * s + 945945.0) * s + 16216200.0) * s + 34459425.0
    return x * above / below


@inline
def sigmoid(x: Vector) -> Vector:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def exp(x: Vector) -> Vector:
    """For x up to 0."""
    x = where_above(-80.0, x, -80.0, x)
    whole = x * 1.442695041 + 12582912.0 - 12582912.0  # so large a float has no fraction
    r = x - whole * 0.6931471806
    series = (((((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1.0) * r + 1.0
    return series * power_of_two(whole)
