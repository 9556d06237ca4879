"""The file itself: one writer, one transaction a step."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from tidecast.errors import TidecastError
from tidecast.market.blocks import Block, overlaid

FORMAT_VERSION = 1
APPLICATION_ID = 0x54434A4C
NAME = "journal.sqlite"


class InUse(TidecastError):
    """Which is no failure of the account itself."""


class Journal:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self.connection = folder, connection
        self.fresh_notices: list[str] = []

    @contextmanager
    def transaction(self, keep: bool = True) -> Iterator[None]:
        self.connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            if keep:
                self.connection.execute("COMMIT")
        finally:
            self.connection.rollback()

    def run(self, statement: str, *values: Any) -> list[Any]:
        return self.connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: Any) -> Any:
        return next((row[0] for row in self.run(statement, *values)), None)

    def frame(self, statement: str, *values: Any) -> pd.DataFrame:
        return pd.read_sql_query(statement, self.connection, params=values)

    def add(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], verb: str = "INSERT") -> int:
        names, marks = ", ".join(f'"{column}"' for column in columns), ", ".join("?" * len(columns))
        return self.connection.executemany(f"{verb} INTO {table} ({names}) VALUES ({marks})", rows).rowcount

    def fact(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM facts WHERE key = ?", key) or "null")

    def state(self, key: str, value: Any) -> None:
        """Writes nothing if that is so already."""
        self.run(
            "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2",
            key,
            json.dumps(value),
        )

    def notice(self, kind: str, text: str) -> None:
        """Each is made once."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        if self.add("notices", ["at", "kind", "text"], [(now, kind, text)], "INSERT OR IGNORE"):
            self.fresh_notices.append(text)

    def add_block(self, kind: str, block: Block) -> None:
        names = json.dumps([list(block.fields), block.symbols])
        self.run("INSERT OR IGNORE INTO layouts (names) VALUES (?)", names)
        figures = zlib.compress(np.ascontiguousarray(np.stack(list(block.fields.values()), axis=1), "<f8").data, 1)
        times = " ".join(block.dates.astype(str))
        self.run("INSERT INTO blocks SELECT ?, id, ?, ? FROM layouts WHERE names = ?", kind, times, figures, names)

    def block(self, kind: str) -> Block | None:
        """All of that kind, laid together."""
        times, figures = defaultdict[int, list[str]](list), defaultdict[int, list[bytes]](list)
        for layout, when, packed in self.connection.execute(
            "SELECT layout, times, figures FROM blocks WHERE kind = ? ORDER BY rowid", [kind]
        ):
            times[layout] += when.split()
            figures[layout].append(zlib.decompress(packed))
        names = dict(self.run("SELECT id, names FROM layouts"))
        blocks = [as_block(names[layout], when, b"".join(figures.pop(layout))) for layout, when in times.items()]
        return overlaid(blocks) if blocks else None


def as_block(layout: str, times: list[str], figures: bytes) -> Block:
    fields, symbols = json.loads(layout)
    grids = np.frombuffer(figures, "<f8").reshape(-1, len(fields), len(symbols))
    return Block(np.array(times, "datetime64"), symbols, dict(zip(fields, grids.swapaxes(0, 1), strict=True)))


@contextmanager
def open_journal(folder: Path, wait: float | None = None) -> Iterator[Journal]:
    """With `wait`, the seconds to wait for another writer, it takes the steps' lock and starts a journal if need be."""
    path = folder / NAME
    if wait is None and not path.is_file():
        raise TidecastError(f"There is no paper account in {folder}. `tidecast paper step` starts one.")
    try:
        with ExitStack() as stack:
            if wait is not None:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(folder / "journal.lock", timeout=wait))
            connection = stack.enter_context(closing(sqlite3.connect(path, timeout=60, isolation_level=None)))
            prepare(connection, path, wait is not None)
            yield Journal(folder, connection)
    except Timeout:
        raise InUse(f"Another process is trading {folder}. Stop it, or wait for it.") from None
    except (sqlite3.Error, zlib.error) as error:
        raise TidecastError(f"{path}: {error}. Its finished steps stand. Clear the cause, and run again.") from error


def prepare(connection: sqlite3.Connection, path: Path, may_create: bool) -> None:
    owner, version, schema = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "schema_version")
    )
    if schema == 0 and may_create:
        connection.execute("PRAGMA journal_mode = WAL")
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        tables = files(__package__).joinpath("schema.sql").read_text("utf-8")
        connection.executescript(f"BEGIN; {stamp}\n{tables}\nCOMMIT;")
    elif owner != APPLICATION_ID:
        raise TidecastError(f"{path} is not the journal of a paper account. Name another folder.")
    elif version > FORMAT_VERSION:
        raise TidecastError(f"{path} was written by a later Tidecast. Upgrade to open it.")
    connection.execute("PRAGMA synchronous = FULL")
