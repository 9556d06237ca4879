"""The variants already run on the same bars, kept in the cache: a file for each run, so that none needs a lock."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.settings import Report
from tidecast.analysis.trials import Trials
from tidecast.folders import cache_folder, write_whole
from tidecast.market.panel import Panel
from tidecast.market.rules import Dates

FORMAT_VERSION = 1


class Entry(NamedTuple):
    """A backtest, a comparison or a sweep."""

    own: int  # variants
    sharpe: float | None  # a backtest's
    until: str  # the last day that it saw
    # As counted when it was first run, with those before it.
    variants: int
    spread: float | None


ENTRY = TypeAdapter(Entry)


def count_trials(run: Evaluation, report: Report) -> Trials:
    """A variant is told by its forecasts and its equity: editing a strategy makes one, and moving a file does not."""
    mark = digest(run.scores, run.equity["equity"].to_numpy())
    return record(run.panel, run.panel.dates[run.closes], mark, report, sharpe=run.strategy.sharpe)


def record(
    panel: Panel, dates: Dates, mark: str, report: Report, variants: int = 1, sharpe: float | None = None
) -> Trials:
    """Adds variants that were judged on `dates`, and counts them with those that have seen any of those days.

    A rerun has the same `mark`, and finds the count of its first time, so its figures stay as they were.
    """
    folder = cache_folder() / f"trials-v{FORMAT_VERSION}" / digest(panel.dates.view(np.int64), panel.close)
    path, (first, last) = folder / f"{mark}.json", dates[[0, -1]].astype("datetime64[D]").astype(str).tolist()
    if not (entry := load(path)):
        others = filter(None, map(load, sorted(set(folder.glob("*.json")) - {path})))
        earlier = [other for other in others if other.until > first]
        count = variants + sum(other.own for other in earlier)
        known = Trials.of([*(other.sharpe for other in earlier), sharpe])
        # A few backtests tell nothing of the spread in a whole sweep.
        entry = Entry(variants, sharpe, last, count, known.spread if known.variants == count else None)
        with suppress(OSError):  # a cache that cannot be written to is no reason to lose a run
            write_whole(path, lambda draft: draft.write_text(json.dumps(entry._asdict()), "utf-8"))
    stated = report.trials or 1
    return Trials(stated) if stated > entry.variants else Trials(entry.variants, entry.spread)


def digest(*arrays: NDArray[Any]) -> str:
    found = xxhash.xxh3_128()
    for array in arrays:
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()


def load(path: Path) -> Entry | None:
    """None if it is absent or damaged."""
    try:
        return ENTRY.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
