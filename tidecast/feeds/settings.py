"""The [data] section."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AwareDatetime, BeforeValidator, Field

from tidecast.market.symbols import Market
from tidecast.section import Day, Section


def check_source(source: Any) -> Any:
    parts = source.values() if isinstance(source, dict) else source if isinstance(source, list) else [source]
    if not len(parts) or not all(isinstance(part, str | Path | pd.DataFrame) for part in parts):
        raise ValueError("give a file, a glob, a list of them or, in Python, a DataFrame")
    return source


def as_names(symbols: Any) -> Any:
    """In TOML and on the command line, codes come as numbers and one symbol as no list."""
    return [str(name) for name in (symbols if pd.api.types.is_list_like(symbols) else str(symbols).split(","))]


# A file, folder, glob, sample or DataFrame; a list of them; or a dict of them by symbol.
Source = Annotated[Any, BeforeValidator(check_source)]


class Data(Section):
    bars: Source | None = None  # or else `source`
    source: Literal["baostock", "akshare", "yfinance"] | None = None
    store: str | Path | None = None  # the folder of downloads
    offline: bool = False
    market: Market | None = None
    start: Day | None = None
    end: Day | AwareDatetime | None = None
    symbols: Annotated[list[str], BeforeValidator(as_names)] | None = None
    benchmark: Source | None = None
    instruments: Source | None = None
    members: Source | None = None
    actions: Source | None = None
    columns: Annotated[list[str], BeforeValidator(as_names)] | None = None
    volume_unit: float | None = Field(default=None, gt=0, le=1e8)
