"""Where Tidecast keeps what is safe to delete."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("TIDECAST_CACHE") or platformdirs.user_cache_dir("tidecast")).expanduser()
