"""A journal as others read it while it is being written: at one moment, and from its end."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tidecast.engine.journal.store import Journal, as_block, open_journal
from tidecast.errors import TidecastError
from tidecast.market.blocks import Block


@contextmanager
def snapshot(folder: Path) -> Iterator[Journal]:
    """Of an account that has taken a step. It holds up no writer."""
    with open_journal(folder) as journal:
        journal.run("PRAGMA query_only = ON")
        journal.run("BEGIN")
        if not journal.value("SELECT 1 FROM steps LIMIT 1"):
            raise TidecastError(f"The account in {folder} has taken no step yet. Run `tidecast paper step`.")
        yield journal


def newest_first(journal: Journal, kind: str, field: str, after: int = 0) -> Iterator[Block]:
    """The blocks that have this field, back to row `after`. Each is unpacked only when it is asked for."""
    for names, times, packed in journal.connection.execute(
        "SELECT (SELECT names FROM layouts WHERE id = layout), times, figures FROM blocks "
        "WHERE kind = ? AND rowid > ? ORDER BY rowid DESC",
        [kind, after],
    ):
        if field in json.loads(names)[0]:
            block = as_block(names, times.split(), zlib.decompress(packed))
            yield replace(block, fields={field: block.fields[field]})
