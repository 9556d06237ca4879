"""Keeping things on disk: the cache's folder, and files that are written whole."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("TIDECAST_CACHE") or platformdirs.user_cache_dir("tidecast")).expanduser()


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """All that `write` puts in a draft, or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
