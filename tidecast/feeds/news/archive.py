"""The SQLite file that keeps every headline, and how each feed's last poll went."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.news.stories import COLUMNS

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"TCnw")
EPOCH, TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)  # how times are stored
SCHEMA = [
    "CREATE TABLE polled (feed TEXT, symbol TEXT, text TEXT, published INTEGER, first_seen INTEGER)",
    # Each form in which a polled story was listed. These are digests, since a link may carry the feed's token.
    """CREATE TABLE listings (gist TEXT, symbol TEXT, link TEXT, id TEXT, published INTEGER, first_seen INTEGER,
       last_seen INTEGER, UNIQUE (gist, symbol, link, id, published))""",
    "CREATE INDEX listings_id ON listings (id, symbol)",
    """CREATE TABLE imported (symbol TEXT, text TEXT, published INTEGER, score REAL, written INTEGER,
       first_seen INTEGER)""",
    """CREATE TABLE feeds (feed TEXT PRIMARY KEY, polled INTEGER, new INTEGER, error TEXT, succeeded INTEGER,
       address TEXT, validators TEXT)""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
]
IMPORTED = "SELECT rowid, published AS known_at, published, symbol, text, score, written FROM imported"
POLLED = """SELECT rowid, first_seen AS known_at, min(ifnull(published, first_seen), first_seen) AS published,
            symbol, text, NULL AS score, 0 AS written FROM polled"""


@dataclass(frozen=True)
class Health:
    """A feed's last poll. Nothing here is secret."""

    feed: str
    polled: datetime
    new: int  # stories
    error: str | None
    succeeded: datetime | None  # the last poll without an error


def ticks(moment: datetime) -> int:
    return (moment - EPOCH) // TICK


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All of it, or nothing. To write is to create the archive if need be."""
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # Even a reader opens it for writing, where it may: it might have to roll back a killed poll.
        address = f"{path.absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
        with closing(sqlite3.connect(address, uri=True, timeout=60, isolation_level=None)) as archive:
            archive.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            check_format(archive, path, write)
            yield archive
            archive.commit()
    except sqlite3.Error as error:
        raise TidecastError(f"{path} cannot be used as a news archive: {error}. Check news.archive.") from None


def check_format(archive: sqlite3.Connection, path: Path, write: bool) -> None:
    owner, version, tables = (
        archive.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if not (owner or version or tables):
        # A reader of an empty file gets empty tables of its own.
        for statement in SCHEMA if write else [s.replace("TABLE", "TEMP TABLE") for s in SCHEMA if "TABLE" in s]:
            archive.execute(statement)
    elif owner != APPLICATION_ID:
        raise TidecastError(f"{path} is not a news archive. Set news.archive to another file.")
    elif version > FORMAT_VERSION:
        raise TidecastError(f"{path} is from a newer Tidecast (format {version}). Upgrade Tidecast to use it.")


def select(archive: sqlite3.Connection, query: str) -> pd.DataFrame:
    """Stories, indexed by their row in the archive."""
    rows = pd.DataFrame(archive.execute(query).fetchall(), columns=["rowid", *COLUMNS, "written"]).set_index("rowid")
    moments = {name: pd.to_datetime(rows[name], unit="us", utc=True) for name in ("known_at", "published")}
    return rows.assign(**moments).astype({**COLUMNS, "written": "int64"})


def read_archive(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stories that came from files, and those that were polled."""
    with transaction(path) as archive:
        return select(archive, IMPORTED), select(archive, POLLED)


def as_health(row: tuple[Any, ...]) -> Health:
    feed, polled, new, error, succeeded = row[:5]
    return Health(feed, EPOCH + polled * TICK, new, error, None if succeeded is None else EPOCH + succeeded * TICK)
