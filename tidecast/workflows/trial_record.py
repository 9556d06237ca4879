"""The variants already run on the same bars, kept in the cache: one small file each, so that runs need no lock."""

import hashlib
import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.trials import Trials

FORMAT_VERSION = 1


def count_trials(run: Evaluation, stated: int | None = None) -> Trials:
    """Records the run. A rerun finds the count of its first time, so its figures stay as they were.

    A variant is told by its forecasts and its equity: editing a strategy's code makes one, and moving a file does not.
    """
    cache = Path(os.environ.get("TIDECAST_CACHE") or platformdirs.user_cache_dir("tidecast")).expanduser()
    folder = cache / f"trials-v{FORMAT_VERSION}" / digest(run.panel.dates.astype(np.int64), run.panel.close)
    path = folder / f"{digest(run.scores, run.equity['equity'].to_numpy())}.json"
    if found := load(path):
        trials = found[1]
    else:
        earlier = filter(None, map(load, sorted(set(folder.glob("*.json")) - {path})))
        trials = Trials.of([*(sharpe for sharpe, _ in earlier), run.strategy.sharpe])
        with suppress(OSError):  # a cache that cannot be written to is no reason to lose a run
            store(path, {"sharpe": run.strategy.sharpe, **trials._asdict()})
    return trials if stated is None else Trials(stated)


def digest(*arrays: NDArray[Any]) -> str:
    found = hashlib.sha256()
    for array in arrays:
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()[:32]


def load(path: Path) -> tuple[float | None, Trials] | None:
    """The variant's Sharpe ratio and its trials. None if it is absent or damaged."""
    try:
        entry = json.loads(path.read_bytes())
        return entry["sharpe"], Trials(entry["variants"], entry["spread"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def store(path: Path, entry: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    draft.write_text(json.dumps(entry), "utf-8")
    draft.replace(path)
