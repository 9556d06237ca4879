"""Many compiled strategies on one tape, keeping nothing of each but its equity."""

import copy
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.experimental import structref
from numba.extending import intrinsic
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.engine.books import Office
from tidecast.engine.desk import Desk, open_desk
from tidecast.engine.loop import checked, compiled_for_any, run_bars
from tidecast.engine.money import UNIT
from tidecast.engine.structs import address_of, get_field, set_field
from tidecast.market.rules import Floats
from tidecast.strategies.contract import Decide, Overlays, Policy

OVERLAYS = list(Overlays.model_fields)


def copy_field(context: Any, builder: Any, kind: Any, structs: Any, name: str) -> None:
    (twin, struct), field = structs, kind.field_dict[name]
    own = value = get_field(context, builder, kind, struct, name)
    if isinstance(field, types.Array):
        own = context.compile_internal(builder, lambda array: array.copy(), field(field), [value])
        context.nrt.decref(builder, field, value)
    set_field(context, builder, types.void(kind, field), (twin, own), name)
    context.nrt.decref(builder, field, own)


@intrinsic  # type: ignore[untyped-decorator]
def copy_fields(_: Any, twin: Any, struct: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, structs: Any) -> None:
        for name in struct.field_dict:
            copy_field(context, builder, struct, structs, name)

    return types.void(twin, struct), generate


@intrinsic  # type: ignore[untyped-decorator]
def rewind(_: Any, twin: Any, struct: Any) -> Any:
    """Makes a clone equal to its original again. Its fixed arrays stay where they are, and are written over."""

    def generate(context: Any, builder: Any, signature: Any, structs: Any) -> None:
        for name, field in struct.field_dict.items():
            if name not in struct.fixed:
                copy_field(context, builder, struct, structs, name)
            elif isinstance(field, types.Array):
                addresses = (address_of(context, builder, struct, each, name) for each in structs)
                target, source = (context.make_helper(builder, field, ref=address) for address in addresses)
                cgutils.raw_memcpy(builder, target.data, source.data, source.nitems, source.itemsize)

    return types.void(twin, struct), generate


@intrinsic  # type: ignore[untyped-decorator]
def type_of(_: Any, struct: Any) -> Any:
    return types.TypeRef(struct)(struct), lambda context, *_: context.get_dummy_value()


@compiled()
def cloned(struct: Any) -> Any:
    """With arrays of its own. A struct within it, such as the tape, is shared."""
    twin = structref.new(type_of(struct))
    copy_fields(twin, struct)
    return twin


@compiled()
def run_each(decide: Decide, desk: Desk, memories: Floats, bars: NDArray[np.int64], equities: Floats) -> None:
    books, risk = cloned(desk.books), cloned(desk.risk)
    balances = desk.books.balances
    for number in range(len(memories)):
        rewind(desk.books, books)
        rewind(desk.risk, risk)
        for place in range(len(desk.memory)):
            desk.memory[place] = memories[number, place]
        run_bars(decide, desk)
        for place, bar in enumerate(bars):
            equities[number, place] = balances[bar].equity / UNIT


def run_variants(policies: Sequence[Policy], office: Office, forecasts: Floats, bars: NDArray[np.int64]) -> Floats:
    """Each one's equity at `bars`. The office stays as it opened, so threads may share it."""
    equities, done = np.empty((len(policies), len(bars))), 0
    for _, alike in groupby(policies, likeness):
        batch, branch = list(alike), copy.copy(office)
        branch.books = cloned(office.books)
        memories = np.array([policy.memory for policy in batch])
        desk = open_desk(branch, forecasts, batch[0]._replace(memory=memories[0].copy()))
        arguments = desk, memories, bars, equities[done : done + len(batch)]
        compiled_for_any(run_each, *arguments)(checked(batch[0].decide), *arguments)
        done += len(batch)
    return equities


def likeness(policy: Policy) -> object:
    """Policies that differ only in what their memory holds can take turns at one desk."""
    return policy.decide, len(policy.memory), [getattr(policy.overlays, name) for name in OVERLAYS]
