"""Dataclasses that compiled code shares by reference, and can change and grow in place."""

from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numba import typeof, types
from numba.experimental import structref
from numba.extending import intrinsic
from numpy.typing import NDArray

from tidecast.compiled import compiled, direct

Records = NDArray[np.void]
Record = Any  # one row of such an array, which compiled code changes in place
Fields = TypeVar("Fields")
MAKERS: dict[object, Any] = {}


class StructType(types.StructRef):  # type: ignore[misc]
    pass


class Struct(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.register(StructType)
structref.define_boxing(StructType, Struct)


def shared(fields: Fields) -> Fields:
    """For compiled functions only. Python keeps the dataclass, and sees through it any array that has not grown."""
    values = tuple(vars(fields).values())
    key = type(fields), *map(likeness, values)
    if key not in MAKERS:
        kind = StructType([(name, typeof(value)) for name, value in vars(fields).items()])
        MAKERS[key] = partial(direct(pack, kind, values), kind)
    return cast(Fields, MAKERS[key](values))


def likeness(value: Any) -> object:
    """All that its Numba type hangs on. Finding that type takes longer than a paper account's whole bar."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.f_contiguous, value.flags.writeable
    return getattr(value, "_numba_type_", type(value))


@intrinsic  # type: ignore[untyped-decorator]
def fill(_: Any, struct: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for place, (name, kind) in enumerate(struct.field_dict.items()):
            assign = context.get_setattr(name, types.void(struct, kind))
            assign(builder, (arguments[0], builder.extract_value(arguments[1], place)))

    return types.void(struct, values), generate


@compiled()
def pack(kind: Any, values: Any) -> Any:
    struct = structref.new(kind)
    fill(struct, values)
    return struct


@compiled()
def doubled(records: Records) -> Records:
    larger = np.zeros(2 * len(records), records.dtype)
    for i in range(len(records)):
        larger[i] = records[i]
    return larger


def record(**fields: Any) -> np.dtype[np.void]:
    """With `int` as 64 bits on every system."""
    return np.dtype([(name, np.int64 if kind is int else kind) for name, kind in fields.items()], align=True)
