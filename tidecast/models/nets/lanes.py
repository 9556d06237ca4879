"""A vector of 16 floats as a Numba value, which LLVM maps to the processor's own registers.

Numba cannot keep a tile of sums in registers by itself. Nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class Lanes(types.Type):  # type: ignore[misc]
    pass


lanes = Lanes("lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of the vector at args[0][args[1]], where the index is a tuple."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, cgutils.unpack_tuple(builder, args[1]))
    return builder.bitcast(first, VECTOR.as_pointer())


def shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), LANES), order))


def _load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args), align=4)

    return lanes(array, index), emit


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args), align=4)

    return types.void(array, index, lanes), emit


def _spread(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shuffle(builder, builder.insert_element(VECTOR(None), args[0], ir.IntType(32)(0)), [0] * LANES)

    return lanes(types.float32), emit


def _multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=["contract"]), args[2], flags=["contract"])

    return lanes(lanes, lanes, lanes), emit


def _total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for span in (8, 4, 2, 1):
            sums = builder.fadd(sums, shuffle(builder, sums, [i ^ span for i in range(LANES)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


load, store, spread, multiply_add, total = map(intrinsic, (_load, _store, _spread, _multiply_add, _total))
