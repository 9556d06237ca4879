"""Fills the store ahead of a run."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import tomli_w

from tidecast.feeds.vendors import Update, update
from tidecast.feeds.vendors.store import folder_of
from tidecast.workflows.config_file import load_config


def fetch(
    config: Path | None, given: dict[str, str | None], overrides: Sequence[str], afresh: bool
) -> tuple[Update, pd.DataFrame, Path]:
    """Asks the vendor even under `data.offline`. Also returns each symbol's span, and the store's folder."""
    changes = [f"data.{tomli_w.dumps({key: value}).strip()}" for key, value in given.items() if value]
    data = load_config(config or {}, [*changes, *overrides])[0].data.model_copy(update={"offline": False})
    result = update(data, frequency=data.frequency, check="whole" if afresh else "recent")
    assert isinstance(result.data.bars, pd.DataFrame)
    spans = result.data.bars.groupby("symbol")["date"].agg(bars="size", first="min", last="max")
    return result, spans, folder_of(data.store, str(data.source))
