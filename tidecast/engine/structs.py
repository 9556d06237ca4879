"""Dataclasses that compiled code shares by reference, and can change and grow in place."""

from functools import partial
from inspect import get_annotations
from typing import Annotated, Any, Final, TypeVar, cast

import numpy as np
from numba import typeof, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.runtime.context import NRTContext
from numba.core.typing.templates import AttributeTemplate
from numba.experimental import structref
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.typing import NDArray

from tidecast.compiled import compiled, direct

Records = NDArray[np.void]
Record = Any  # one row of such an array, which compiled code changes in place
Index = Annotated[int, "never negative, which spares each use a test"]
Fields = TypeVar("Fields")
MEMINFO_DATA = 3  # the word of Numba's memory header that points to the fields
MAKERS: dict[object, Any] = {}


class Boxed(types.StructRef):  # type: ignore[misc]
    pass


class StructType(Boxed):
    """`fixed` fields are never assigned again, so lean code may read them once for a whole loop."""

    def __init__(self, fields: list[tuple[str, Any]], fixed: tuple[str, ...], indices: tuple[str, ...]) -> None:
        super().__init__(fields)
        self.fixed, self.indices = fixed, indices
        self.name += f"{fixed}{indices}"  # by which Numba tells types apart


class Struct(structref.StructRefProxy):  # type: ignore[misc]
    pass


# As structref.register, whose fields cannot be reached from lean code.
register_model(StructType)(models.StructRefModel)
structref.define_boxing(Boxed, Struct)


@unbox(StructType)  # type: ignore[untyped-decorator]
def unbox_struct(kind: Any, proxy: Any, call: Any) -> Any:
    handle, pointer = call.pyapi.object_getattr_string(proxy, "_meminfo"), types.MemInfoPointer(types.voidptr)
    struct = call.context.make_helper(call.builder, kind)
    struct.meminfo = call.unbox(pointer, handle).value
    call.pyapi.decref(handle)
    if not call.context.enable_nrt:  # lean code would never give back the reference that this took
        drop(call.context, call.builder, pointer, struct.meminfo)
    return NativeValue(struct._getvalue())


def drop(context: Any, builder: Any, kind: Any, value: Any) -> None:
    NRTContext(context, True).decref(builder, kind, value)


@infer_getattr
class FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.field_dict.get(name)


def load(builder: Any, address: Any, fixed: bool) -> Any:
    value = builder.load(address)
    if fixed:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def address_of(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    pointer = context.get_value_type(kind.get_data_type()).as_pointer()
    meminfo = builder.bitcast(builder.extract_value(struct, 0), pointer.as_pointer())
    fields = load(builder, cgutils.gep(builder, meminfo, MEMINFO_DATA), not context.enable_nrt)
    return cgutils.gep_inbounds(builder, fields, 0, list(kind.field_dict).index(name))


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def get_field(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    lean, own = not context.enable_nrt, kind.field_dict[name]
    value = load(builder, address_of(context, builder, kind, struct, name), lean and name in kind.fixed)
    if name in kind.indices:
        builder.assume(builder.icmp_signed(">=", value, value.type(0)))
    if lean and isinstance(own, types.Array):
        # Without an owner, so that a function which does count references, such as `decide`, has none to count.
        array = context.make_helper(builder, own, value)
        array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
        value = array._getvalue()
    return impl_ret_borrowed(context, builder, own, value)


@lower_setattr_generic(StructType)  # type: ignore[untyped-decorator]
def set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (struct, value) = signature.args, arguments
    address, wanted = address_of(context, builder, kind, struct, name), kind.field_dict[name]
    value = context.cast(builder, value, given, wanted)
    if context.data_model_manager[wanted].contains_nrt_meminfo():
        context.nrt.incref(builder, wanted, value)
        context.nrt.decref(builder, wanted, builder.load(address))
    builder.store(value, address)


@intrinsic  # type: ignore[untyped-decorator]
def release(_: Any, array: Any) -> Any:
    """For lean code that has been handed a new array."""
    return types.void(array), lambda context, builder, _, given: drop(context, builder, array, *given)


def shared(fields: Fields) -> Fields:
    """For compiled functions only. Python keeps the dataclass, and sees through it any array that has not grown."""
    values = tuple(vars(fields).values())
    key = type(fields), *map(likeness, values)
    if key not in MAKERS:
        frozen, hints = cast(Any, fields).__dataclass_params__.frozen, get_annotations(type(fields))
        fixed = tuple(name for name, hint in hints.items() if frozen or getattr(hint, "__origin__", None) is Final)
        indices = tuple(name for name, hint in hints.items() if hint is Index)
        kind = StructType([(name, typeof(value)) for name, value in vars(fields).items()], fixed, indices)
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
