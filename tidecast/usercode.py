"""Loads users' own classes, and points at their own line when one fails."""

import importlib.util
import pkgutil
import re
import sys
import sysconfig
import traceback
from functools import cache
from pathlib import Path
from typing import Any

from tidecast.errors import TidecastError, suggest

LIBRARIES = [
    Path(__file__).parent,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
]
NOTEBOOK = "notebook.py"
LOADING: list[Path] = []
LOADED: set[str] = set()  # users' files, whose objects may be of a library's class


def is_reference(name: object) -> bool:
    """Whether it has the form file.py:Class."""
    return isinstance(name, str) and (".py:" in name or name.endswith(".py"))


def is_import_path(name: str) -> bool:
    """Whether it has the form package.module.Class or package.module:Class."""
    return bool(re.fullmatch(r"[A-Za-z_]\w*([.:][A-Za-z_]\w*)+", name))


def reference_to(thing: Any) -> str:
    """What is from a notebook has no file, and gets the name of one to save it in."""
    kind = thing if hasattr(thing, "__name__") else type(thing)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return f"{kind.__module__ if file and is_library(file) else file or NOTEBOOK}:{kind.__name__}"


def check_not_loading(doing: str) -> None:
    if LOADING:
        raise TidecastError(
            f'loading this file for its classes would {doing}. Put that under if __name__ == "__main__":'
        )


def load_class(reference: str) -> Any:
    """Or a function, or any other object."""
    if not is_reference(reference):
        try:
            return pkgutil.resolve_name(reference)
        except (ImportError, AttributeError) as error:
            raise TidecastError(
                f"{reference} cannot be imported: {error}. Check the name, or install its package."
            ) from None
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise TidecastError(f"Name the class or function too, as in {reference}:Mine.")
    path = Path(file)
    if not path.is_file():
        cure = f"Save {name} from your notebook in it." if path.name == NOTEBOOK else "Check the path in the config."
        raise TidecastError(f"There is no file {path}. {cure}")
    spec = importlib.util.spec_from_file_location(f"tidecast_user_{path.stem}", path)
    assert spec is not None
    # backtrader looks a class's module up by name.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    LOADED.add(str(path))
    sys.path.insert(0, str(path.parent))
    LOADING.append(path)
    try:
        # From the source: cached bytecode would miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise TidecastError(describe_failure(error)) from error
    finally:
        sys.path.remove(str(path.parent))
        LOADING.remove(path)
    if name not in vars(module):
        classes = [key for key, value in vars(module).items() if callable(value)]
        raise TidecastError(f"{path} defines no {name}. {suggest(name, classes) if classes else 'Add it.'}")
    return vars(module)[name]


def describe_failure(error: Exception) -> str:
    """With the last line of the user's own code that it passed through."""
    if isinstance(error, SyntaxError) and error.text:
        return f"{error.filename}, line {error.lineno}: {error.msg}\n    {error.text.strip()}"
    what = str(error) if isinstance(error, TidecastError) else f"{type(error).__name__}: {error}"
    frames = user_frames(error)
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {what}\n    {frames[-1].line}" if frames else what


def user_frames(error: Exception) -> list[traceback.FrameSummary]:
    return [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library(frame.filename)]


@cache
def is_library(filename: str) -> bool:
    """Compiled extensions give relative names, and frozen modules bracketed ones."""
    path = Path(filename)
    return filename.startswith("<frozen") or path.suffix == ".pyx" or any(map(path.is_relative_to, LIBRARIES))
