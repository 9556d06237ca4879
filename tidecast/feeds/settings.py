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

    encoding: Annotated[str, AfterValidator(check_encoding)] | None = Field(
        default=None, description="of a text file, such as gbk; detected if left out"
    )
    separator: Annotated[str, AfterValidator(as_separator)] | None = Field(
        default=None, description="between cells: a character, tab or space; detected if left out"
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="the decimal mark; told from the cells if left out"
    )
    sheet: str | int | None = Field(
        default=None, description="a workbook's sheet, by name or by place from 1; the one with bars if left out"
    )
    header: int | None = Field(
        default=None, ge=0, le=10_000, description="the header's line, or 0 for none; found if left out"
    )
    headings: dict[str, str | int] | None = Field(
        default=None,
        description="for each of our column names, the file's heading or its place from 1, or 0 to ignore it",
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="of day, month and year; told from the dates if left out"
    )
    timezone: Annotated[str, AfterValidator(check_zone)] | None = Field(
        default=None, description="the clock that the file keeps; the exchange's if left out"
    )


class Data(Format):
    bars: Source | None = Field(
        default=None, description="a file, folder, glob or sample; a list of them; or a table of them by symbol"
    )
    source: Literal["baostock", "akshare", "yfinance"] | None = Field(
        default=None, description="a vendor to download data.symbols from, in place of data.bars"
    )
    store: str | Path | None = Field(
        default=None, description="the folder of downloads; tidecast/prices in your user data folder if left out"
    )
    offline: bool = Field(default=False, description="whether to use only what is stored, and ask the vendor nothing")
    frequency: Literal["1d", "1m", "5m", "15m", "30m", "60m"] = Field(
        default="1d", description="of the bars to download"
    )
    market: Market | None = Field(
        default=None,
        description="whose rules apply, where plain has no rules and no taxes; told from the symbols if left out",
    )
    start: Day | None = Field(
        default=None,
        description="the first date to read; if left out all, or from a vendor 2010-01-01 (four weeks of minute bars)",
    )
    end: Day | AwareDatetime | None = Field(
        default=None,
        description="the last date to read; or a moment with a zone, such as 2024-01-08T15:30:00+08:00, which keeps "
        "the bars whose exchange had closed by then",
    )
    symbols: Annotated[list[str], BeforeValidator(as_names)] | None = Field(
        default=None, description="a list of the symbols to keep or download; all if left out"
    )
    benchmark: Source | None = Field(
        default=None, description="bars to compare with, given like data.bars; the bars themselves if left out"
    )
    instruments: Source | None = Field(
        default=None, description="a table of names, lots and listing dates, given like data.bars"
    )
    members: Source | None = Field(
        default=None, description="a table of an index's members by date, given like data.bars"
    )
    actions: Source | None = Field(
        default=None, description="a table of dividends and new shares, given like data.bars"
    )
    columns: Annotated[list[str], BeforeValidator(as_names)] | None = Field(
        default=None, description="your own columns of the bars, for a feature function"
    )
    volume_unit: float | None = Field(
        default=None,
        gt=0,
        le=1e8,
        description="shares in one unit of volume, so 100 for lots; if left out, told from the amount, or else 1",
    )
    adjusted: Literal["raw", "forward", "backward"] | None = Field(
        default=None, description="how the prices were adjusted for ex-dates; told from the file if left out"
    )
    accept_jumps: bool = Field(
        default=False, description="whether a move like a split's, in raw prices with no ex-dates, is taken for real"
    )
    last_bar: Literal["keep", "drop"] | None = Field(
        default=None,
        description="what to do with a last bar that may be unfinished; told from the file's time if left out",
    )
