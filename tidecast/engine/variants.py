"""Many compiled strategies on one tape, keeping nothing of each but its equity."""

import copy
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import intrinsic
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.engine.books import Office
from tidecast.engine.desk import Desk, open_desk
from tidecast.engine.loop import checked, compiled_for_any, run_bars
from tidecast.engine.money import UNIT
from tidecast.market.rules import Floats
from tidecast.strategies.contract import Decide, Overlays, Policy

OVERLAYS = list(Overlays.model_fields)


@intrinsic  # type: ignore[untyped-decorator]
def copy_fields(_: Any, twin: Any, struct: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for name, kind in struct.field_dict.items():
            value = context.get_getattr(struct, name)(context, builder, struct, arguments[1], name)
            own = value
            if isinstance(kind, types.Array):
                own = context.compile_internal(builder, lambda array: array.copy(), kind(kind), [value])
                context.nrt.decref(builder, kind, value)
            context.get_setattr(name, types.void(struct, kind))(builder, (arguments[0], own))
            context.nrt.decref(builder, kind, own)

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
    books, risk = desk.books, desk.risk
    for number in range(len(memories)):
        desk.books, desk.risk, desk.memory = cloned(books), cloned(risk), memories[number].copy()
        run_bars(decide, desk)
        balances = desk.books.balances
        for place, bar in enumerate(bars):
            equities[number, place] = balances[bar].equity / UNIT


def run_variants(policies: Sequence[Policy], office: Office, forecasts: Floats, bars: NDArray[np.int64]) -> Floats:
    """Each one's equity at `bars`. The office stays as it opened, so threads may share it."""
    equities, done = np.empty((len(policies), len(bars))), 0
    for _, alike in groupby(policies, likeness):
        batch, branch = list(alike), copy.copy(office)
        branch.books = cloned(office.books)
        desk, memories = open_desk(branch, forecasts, batch[0]), np.array([policy.memory for policy in batch])
        arguments = desk, memories, bars, equities[done : done + len(batch)]
        compiled_for_any(run_each, *arguments)(checked(batch[0].decide), *arguments)
        done += len(batch)
    return equities


def likeness(policy: Policy) -> object:
    """Policies that differ only in what their memory holds can take turns at one desk."""
    return policy.decide, len(policy.memory), [getattr(policy.overlays, name) for name in OVERLAYS]
