"""Fits on disk, each under a digest of everything that made it."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tidecast.compiled import source_digest
from tidecast.folders import cache_folder, write_whole
from tidecast.models.contract import Fit

FORMAT_VERSION = 1


Keys = Sequence[tuple[object, ...]]


@cache
def code_digest() -> str:
    return " ".join([source_digest(Path(__file__).parent), *map(version, ("numba", "numpy", "torch"))])


def path_for(*ingredients: object) -> Path:
    digest = hashlib.sha256(repr((code_digest(), *ingredients)).encode()).hexdigest()[:32]
    return cache_folder() / f"fits-v{FORMAT_VERSION}" / f"{digest}.safetensors"


def fetch(keys: Keys, make: Callable[[], list[Fit]]) -> tuple[list[Fit], bool]:
    """A fit for each key, and whether they were there already. With no keys, nothing is looked up or kept."""
    if stored := look_up(keys):
        return stored, True
    keep(keys, fits := make())
    return fits, False


def look_up(keys: Keys) -> list[Fit]:
    """All of them, or none."""
    stored = [fit for key in keys if (fit := load(path_for(*key)))]
    return stored if len(stored) == len(keys) else []


def keep(keys: Keys, fits: list[Fit]) -> None:
    for key, fit in zip(keys, fits, strict=False):
        if all(array.dtype != object for array in fit.weights.values()):
            store(path_for(*key), fit)


def forget(keys: Keys) -> None:
    for key in keys:
        path_for(*key).unlink(missing_ok=True)


def load(path: Path) -> Fit | None:
    """None if the fit is absent or damaged, and so has to be made."""
    try:
        with safe_open(path, "numpy") as stored:
            names = stored.keys()
            return Fit({name: stored.get_tensor(name) for name in names}, int(stored.metadata()["training_windows"]))
    except (OSError, SafetensorError):
        return None


def store(path: Path, fit: Fit) -> None:
    arrays = {name: array.copy("C") for name, array in fit.weights.items()}
    content = save(arrays, {"training_windows": str(fit.training_windows)})
    try:
        write_whole(path, lambda draft: draft.write_bytes(content))
    except PermissionError:
        if not path.exists():  # if it does, on Windows, another thread has just made it and is reading it
            raise
