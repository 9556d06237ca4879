"""Numba compilation, cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def source_digest(folder: Path) -> str:
    """Changes whenever any Python file under `folder` does."""
    source = b"".join(path.read_bytes() for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(source).hexdigest()[:16]


def compiled(signature: Any = None, **options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, free of the GIL.

    Numba notices edits only to a function's own file, and would run stale copies of what it calls in
    other files. So the cache sits under a digest of the function's whole part, such as the engine.
    """

    def decorate(function: Function) -> Function:
        folder = Path(__file__).parent / function.__module__.split(".")[1]
        chosen = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(Path(chosen or folder / "__pycache__") / source_digest(folder))
        try:
            jit = numba.njit(signature, cache=True, nogil=True, error_model="numpy", **{"_nrt": True} | options)
            return cast(Function, jit(function))
        finally:
            numba.config.CACHE_DIR = chosen

    return decorate


def lean(function: Function) -> Function:
    """Compiled without reference counts, which would be most of a bar's cost. It may not make or return an array."""
    return compiled(_nrt=False, no_cfunc_wrapper=True)(function)


def inlined(function: Function) -> Function:
    """Lean, and copied into its callers: for what runs on every bar. Each copy adds to the time spent compiling."""
    return compiled(_nrt=False, no_cfunc_wrapper=True, forceinline=True)(function)


def direct(function: Function, *like: Any) -> Function:
    """Its machine code for arguments like these. A call to that skips the microseconds spent on finding their types."""
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, like))))
