"""Adds to the archive what it does not have yet."""

import hashlib
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from tidecast.feeds.news.archive import IMPORTED, select, ticks
from tidecast.feeds.news.stories import REPRINTS, gist, superseded

REDATED = timedelta(days=30)  # for so long, a new date on the same headline and link makes no new story
UNDATED = 0
# Of the story that an item is: the same headline or id, lately or with the same date; or the same headline and link.
FIRST_SEEN = f"""
    SELECT max(first_seen) FROM listings WHERE symbol = :symbol AND (gist = :gist OR id = :id) AND (
        first_seen > :reprints_from
        OR published = :published AND published != {UNDATED}
        OR gist = :gist AND link = :link AND (
            first_seen > :redated_from OR published = :published AND (link != '' OR last_seen > :redated_from)))
"""
LISTED = """
    INSERT INTO listings VALUES (:gist, :symbol, :link, ifnull(:id, ''), :published, :first_seen, :now)
    ON CONFLICT (gist, symbol, link, id, published) DO UPDATE SET last_seen = :now, first_seen = :first_seen
"""
POLLED = f"INSERT INTO polled VALUES (:feed, :symbol, :text, nullif(:published, {UNDATED}), :now)"


@dataclass(frozen=True)
class Item:
    """A story as a feed lists it."""

    text: str
    published: datetime | None
    link: str = ""
    id: str = ""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] if text else ""


def file_items(
    archive: sqlite3.Connection, feed: str, items: Sequence[Item], symbols: Sequence[str], now: datetime
) -> int:
    """Returns how many were new. A story already there keeps its text and its times."""
    new, poll = 0, {"now": ticks(now), "reprints_from": ticks(now - REPRINTS), "redated_from": ticks(now - REDATED)}
    for item, words in zip(items, gist(pd.Series([item.text for item in items], dtype="str")), strict=True):
        story = {
            "feed": feed,
            "text": item.text,
            "published": ticks(item.published) if item.published else UNDATED,
            "gist": digest(words),
            "id": digest(f"{feed} {item.id}") if item.id else None,  # it tells a story whose title was edited
            "link": digest(item.link or item.id),
        }
        added = False
        for symbol in symbols:
            values = {**poll, **story, "symbol": symbol}
            (first_seen,) = archive.execute(FIRST_SEEN, values).fetchone()
            archive.execute(LISTED, {**values, "first_seen": first_seen or ticks(now)})
            if first_seen is None:
                archive.execute(POLLED, values)
                added = True
        new += added
    return new


def file_history(archive: sqlite3.Connection, rows: pd.DataFrame, now: datetime) -> int:
    """Returns how many rows the archive gained. Rows that the files no longer hold stay."""
    rows, held = rows.drop_duplicates(["known_at", "symbol", "text"]), select(archive, IMPORTED)
    same = held.reset_index().merge(rows.reset_index(names="line"))
    held, fresh = held.drop(same["rowid"]), rows.drop(same["line"])
    corrected = held.index[superseded(held, rows)].tolist()
    archive.executemany("DELETE FROM imported WHERE rowid = ?", zip(corrected))
    columns = (fresh["symbol"], fresh["text"], fresh["published"].astype("int64"), fresh["score"], fresh["written"])
    values = zip(*(column.tolist() for column in columns), strict=True)
    archive.executemany(f"INSERT INTO imported VALUES (?, ?, ?, ?, ?, {ticks(now)})", values)
    return max(len(fresh) - len(corrected), 0)
