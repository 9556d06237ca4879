"""Tells whether a user's code is what it was, so that nothing stale is taken from the cache."""

import hashlib
import inspect
import json
import sys
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from tidecast.usercode import LOADED, is_library


def fingerprint(value: Any, maker: Any) -> str:
    """Changes with `value`, with any loaded file beside that of `maker`, and with the version of its library."""
    import cloudpickle

    try:
        digest = hashlib.sha256(cloudpickle.dumps(value))
    except Exception:
        return uuid.uuid4().hex  # nothing is known to be the same as it
    module = inspect.getmodule(maker) or inspect.getmodule(type(maker))
    folders = {
        Path(file).parent for file in [getattr(module, "__file__", None), *LOADED] if file and not is_library(file)
    }
    parts = set()
    for loaded in list(sys.modules.values()) if folders else ():
        file = getattr(loaded, "__file__", None)
        if (
            isinstance(file, str)
            and not is_library(file)
            and folders & set(Path(file).parents)
            and Path(file).is_file()
        ):
            parts |= {Path(file).read_bytes(), as_loaded(loaded)}
    digest.update(b"".join(sorted(parts)))
    library = sys.modules.get(getattr(module, "__name__", "").partition(".")[0])
    return f"{digest.hexdigest()} {getattr(library, '__version__', '')}"


def as_loaded(module: ModuleType) -> bytes:
    """Its code and the plain values that this reads, as they are in memory: the file may have been edited since."""
    own = [thing for thing in vars(module).values() if getattr(thing, "__module__", None) == module.__name__]
    attributes = [pair for thing in own if isinstance(thing, type) for pair in vars(thing).items()]
    members = [member for name, member in attributes if inspect.isfunction(member) or not name.startswith("_")]
    functions = [getattr(thing, "__wrapped__", thing) for thing in own + members]
    functions = [function for function in functions if inspect.isfunction(function)]
    codes = [function.__code__ for function in functions]
    for code in codes:  # which grows
        codes += filter(inspect.iscode, code.co_consts)
    values = [value for code in codes for value in (*code.co_consts, *map(vars(module).get, code.co_names))]
    values += members + [function.__defaults__ for function in functions]
    plain = [value for value in values if isinstance(value, int | float | str | tuple | dict)]
    try:
        text = json.dumps([plain, [code.co_names for code in codes]], default=lambda _: None, skipkeys=True)
    except ValueError:  # one holds itself
        text = uuid.uuid4().hex
    return text.encode() + b"".join(code.co_code for code in codes)
