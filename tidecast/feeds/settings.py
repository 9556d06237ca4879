"""The [data] section."""

from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

import pandas as pd
from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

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


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name one such as utf-8, gbk or big5") from None
    return name


def as_separator(name: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(name, name)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError('give one character, "tab" or "space"')
    return mark


def check_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError("name one such as UTC or Asia/Shanghai")
    return name


# A file, folder, glob, sample or DataFrame; a list of them; or a dict of them by symbol.
Source = Annotated[Any, BeforeValidator(check_source)]


class Format(Section):
    """How a file is written. What is left out is told from the file."""

    encoding: Annotated[str, AfterValidator(check_encoding)] | None = None
    separator: Annotated[str, AfterValidator(as_separator)] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | int | None = None  # its name, or its place from 1
    header: int | None = Field(default=None, ge=0, le=10_000)  # its line; 0 for none
    headings: dict[str, str | int] | None = None  # for our name, the column's heading or its place from 1; 0 for none
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: Annotated[str, AfterValidator(check_zone)] | None = None  # the clock that the file keeps


class Data(Format):
    bars: Source | None = None  # or else `source`
    source: Literal["baostock", "akshare", "yfinance"] | None = None
    store: str | Path | None = None  # the folder of downloads
    offline: bool = False
    frequency: Literal["1d", "1m", "5m", "15m", "30m", "60m"] = "1d"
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
    adjusted: Literal["raw", "forward", "backward"] | None = None
    last_bar: Literal["keep", "drop"] | None = None
