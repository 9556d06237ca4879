"""Python's search for cycles of garbage, where it would cost more than the work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def rare_collections() -> Iterator[None]:
    """For work whose objects mostly live on, such as imports or backtrader's orders."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def short_pauses() -> Iterator[None]:
    """A search among all the libraries' objects would hold up a live decision for a tenth of a second."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
