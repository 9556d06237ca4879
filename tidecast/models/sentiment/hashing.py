"""Runs of characters as 64-bit keys, and a table of keys that is two plain arrays, so that it loads at once."""

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled

Codes = NDArray[np.uint32]
Keys = NDArray[np.uint64]
Places = NDArray[np.int64]

EMPTY = np.uint64(0x243F6A8885A308D3)  # the key of no characters


def encode(texts: list[str]) -> tuple[Codes, Places]:
    """The code points of all the texts, and where each starts and the last ends."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return codes, np.cumsum([0, *map(len, texts)])


@compiled()
def extend(key: np.uint64, more: int | np.integer) -> np.uint64:
    key = (key ^ np.uint64(more)) * np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(29))


@compiled()
def key_of(codes: Codes, start: int, stop: int) -> np.uint64:
    key = EMPTY
    for place in range(start, stop):
        key = extend(key, codes[place])
    return key


@compiled()
def keys_of(codes: Codes, bounds: Places) -> Keys:
    return np.array([key_of(codes, bounds[i], bounds[i + 1]) for i in range(len(bounds) - 1)], np.uint64)


@compiled()
def probe(slots: NDArray[np.int32], keys: Keys, key: np.uint64) -> int:
    """The slot that holds the key's place among `keys`, or the free one (-1) that would."""
    last = len(slots) - 1
    slot = int(np.int64(key >> np.uint64(32))) & last
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = (slot + 1) & last
    return slot


@compiled()
def slots_for(keys: Keys) -> NDArray[np.int32]:
    size = 2
    while size < 2 * len(keys):
        size *= 2
    slots = np.full(size, -1, np.int32)
    for place, key in enumerate(keys):
        slots[probe(slots, keys, key)] = place
    return slots
