"""Loads users' own classes, and points at their own line when one fails."""

import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tidecast.errors import TidecastError, suggest

LIBRARIES = [
    Path(__file__).parent,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
]


def is_reference(name: object) -> bool:
    """Whether it has the form file.py:Class."""
    return isinstance(name, str) and (".py:" in name or name.endswith(".py"))


def reference_to(kind: type) -> str:
    """A class from a notebook has no file, and gets the name of one to save it in."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return f"{file or 'my_strategy.py'}:{kind.__name__}"


def load_class(reference: str) -> Any:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise TidecastError(f"Name the class too, as in {reference}:MyStrategy.")
    path = Path(file)
    if not path.is_file():
        raise TidecastError(f"There is no file {path}. Paths in a config are relative to that config.")
    spec = importlib.util.spec_from_file_location(f"tidecast_user_{path.stem}", path)
    assert spec is not None
    # backtrader looks a class's module up by name.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        with blame_user():
            # From the source: cached bytecode would miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    if name not in vars(module):
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        raise TidecastError(f"{path} defines no {name}. {suggest(name, classes) if classes else 'Add the class.'}")
    return vars(module)[name]


@contextmanager
def blame_user() -> Iterator[None]:
    """An exception that passed through the user's code becomes a message with their file and line."""
    try:
        yield
    except SyntaxError as error:
        raise TidecastError(
            f"{error.filename}, line {error.lineno}: {error.msg}\n    {(error.text or '').strip()}"
        ) from error
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library(frame.filename)]
        if not frames:
            raise
        what = str(error) if isinstance(error, TidecastError) else f"{type(error).__name__}: {error}"
        raise TidecastError(
            f"{frames[-1].filename}, line {frames[-1].lineno}: {what}\n    {frames[-1].line}"
        ) from error


def is_library(filename: str) -> bool:
    """Compiled extensions give relative names, and frozen modules bracketed ones."""
    path = Path(filename)
    return filename.startswith("<frozen") or path.suffix == ".pyx" or any(map(path.is_relative_to, LIBRARIES))
