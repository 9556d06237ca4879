"""Downloads on disk. One Parquet file holds all that is known of a symbol, so it changes as a whole or not at all."""

import os
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import platformdirs
import pyarrow
import pyarrow.parquet
from pydantic import BaseModel

from tidecast.errors import TidecastError
from tidecast.folders import write_whole

FORMAT_VERSION = 1


class Revision(BaseModel):
    noticed: datetime
    first: datetime  # the earliest bar that changed
    bars: int


class Label(BaseModel):
    start: date  # from which the vendor was asked. The end is told by the bars alone.
    asked: datetime  # when it last answered
    facts: dict[str, str]
    revision: Revision | None = None  # the latest


@dataclass(frozen=True)
class Record:
    rows: pd.DataFrame  # as in a Reply. Today's has no close until the day has ended.
    label: Label

    @cached_property
    def bars(self) -> pd.DataFrame:
        return self.rows[self.rows["close"].notna() | (self.rows["suspended"] > 0)]


def folder_of(store: str | Path | None, source: str) -> Path:
    return Path(store or Path(platformdirs.user_data_dir("tidecast"), "prices")).expanduser() / source


def path_for(folder: Path, symbol: str, frequency: str) -> Path:
    """The frequency comes first, since Windows allows no file that is named after the tickers CON or PRN."""
    return folder / f"{frequency}-{quote(symbol, safe='')}.parquet"


def load(path: Path) -> Record | None:
    if not path.exists():
        return None
    try:
        table = pyarrow.parquet.read_table(pyarrow.BufferReader(path.read_bytes()))
        marks = table.schema.metadata or {}
        if int(marks[b"tidecast_format"]) > FORMAT_VERSION:
            raise TidecastError(f"{path} is from a newer Tidecast. Upgrade, or set data.store to another folder.")
        return Record(table.to_pandas(), Label.model_validate_json(marks[b"tidecast_label"]))
    except (OSError, KeyError, ValueError, pyarrow.ArrowException) as error:
        raise TidecastError(f"{path} is damaged, or not a download. Move it away, and it is fetched again.") from error


def save(path: Path, record: Record) -> None:
    table = pyarrow.Table.from_pandas(record.rows)
    marks = {"tidecast_format": str(FORMAT_VERSION), "tidecast_label": record.label.model_dump_json()}

    def write(draft: Path) -> None:
        with draft.open("wb") as file:
            pyarrow.parquet.write_table(table.replace_schema_metadata(table.schema.metadata | marks), file)
            file.flush()
            os.fsync(file.fileno())

    try:
        write_whole(path, write)
    except OSError as error:
        raise TidecastError(f"{path} cannot be written: {error.strerror}. Make room, or set data.store.") from error
