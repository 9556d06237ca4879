"""One round of polls, into the archive."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TypeAlias
from zoneinfo import ZoneInfo

import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.news.archive import EPOCH, TICK, Health, as_health, ticks, transaction
from tidecast.feeds.news.download import download
from tidecast.feeds.news.eastmoney import Eastmoney
from tidecast.feeds.news.filing import Item, digest, file_history, file_items
from tidecast.feeds.news.history import read_history
from tidecast.feeds.news.rss import decode_feed, read_feed
from tidecast.feeds.news.settings import HIDDEN, Feed, Sources
from tidecast.feeds.news.stories import UNTAGGED, spelled
from tidecast.market.symbols import A_SHARE, Instrument, Market

AT_ONCE = 8
RECORD = """
    INSERT INTO feeds VALUES (:feed, :now, :new, :error, CASE WHEN :error IS NULL THEN :now END, :address, :validators)
    ON CONFLICT (feed) DO UPDATE SET polled = :now, new = :new, error = :error, address = :address,
        validators = :validators, succeeded = ifnull(excluded.succeeded, succeeded)
"""
A_MOMENT = timedelta(minutes=5)

Validators = dict[str, str]  # what tells, at the next poll, that nothing has changed
Stories: TypeAlias = list[Item] | pd.DataFrame


@dataclass(frozen=True)
class Poll:
    feed: str
    ask: Callable[[Validators], tuple[Stories, Validators]]
    symbols: Sequence[str] = (UNTAGGED,)
    address: str = ""  # a digest of the settings under which its validators hold


def fetch_news(
    sources: Sources, instruments: Sequence[Instrument], market: Market, now: datetime | None = None
) -> list[Health]:
    """Raises only if the archive cannot be used. `now` stands in for the clock, and so is for tests and replays."""
    if now is not None and now.tzinfo is None:
        raise TidecastError(f"The time {now} has no zone. Add one, such as +08:00.")
    with transaction(sources.archive_path, write=True) as archive:
        remembered = dict(archive.execute("SELECT address, validators FROM feeds").fetchall())

    def run(poll: Poll) -> Health:
        return run_poll(poll, json.loads(remembered.get(poll.address, "{}")), sources.archive_path, now)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        feeds = pool.map(run, rss_polls(sources, market))
        others = [run(poll) for poll in other_polls(sources, instruments, market)]
        return [*feeds, *others]


def run_poll(poll: Poll, validators: Validators, path: Path, now: datetime | None) -> Health:
    stories: Stories = []
    error = None
    try:
        stories, validators = poll.ask(validators)
    except TidecastError as problem:
        error = str(problem)
    except Exception as problem:  # a library's own message may quote the URL
        error = f"no readable answer ({type(problem).__name__}). Try later."
    with transaction(path, write=True) as archive:
        seen = first_seen(archive, now)
        if isinstance(stories, list):
            out = [story for story in stories if not (now and is_yet_to_come(story, seen))]
            new = file_items(archive, poll.feed, out, poll.symbols, seen)
            validators = validators if len(out) == len(stories) else {}  # or the rest would never be sent again
        else:
            new = file_history(archive, stories, seen)
        outcome = {"now": ticks(seen), "new": new, "error": error, "validators": json.dumps(validators)}
        archive.execute(RECORD, {"feed": poll.feed, "address": poll.address, **outcome})
        return as_health(archive.execute("SELECT * FROM feeds WHERE feed = ?", [poll.feed]).fetchone())


def first_seen(archive: sqlite3.Connection, now: datetime | None) -> datetime:
    """Taken once the answer is in. A `now` before an earlier poll would rewrite what was known then."""
    clock = datetime.now(UTC)
    last: int = archive.execute("SELECT ifnull(max(polled), 0) FROM feeds").fetchone()[0]
    return max(now or clock, min(EPOCH + last * TICK, clock))


def is_yet_to_come(story: Item, rehearsed: datetime) -> bool:
    """A rehearsal polls today's feeds, and must not file their stories as known on an earlier day."""
    clock = datetime.now(UTC)
    if story.published is None or story.published > clock:
        return clock - rehearsed > A_MOMENT  # it is known to be out only now
    return rehearsed < story.published


def rss_polls(sources: Sources, market: Market) -> Iterator[Poll]:
    def ask(feed: Feed, validators: Validators) -> tuple[Stories, Validators]:
        if feed.url.endswith(HIDDEN):
            raise TidecastError("its URL was hidden when this config was saved. Put it back in news.rss.")
        body, charset, validators = download(feed.url, validators, sources.timeout)
        if body is None:
            return [], validators
        text = body.decode(feed.encoding, "replace") if feed.encoding else decode_feed(body, charset)
        return read_feed(text, ZoneInfo(feed.timezone) if feed.timezone else sources.zone(market)), validators

    for number, feed in enumerate(sources.rss, 1):
        symbols = [spelled(symbol, market) for symbol in feed.symbols] or [UNTAGGED]
        name = feed.name or f"rss {number} ({feed.host})"
        yield Poll(name, partial(ask, feed), symbols, digest(f"{feed.url} {symbols}"))


def other_polls(sources: Sources, instruments: Sequence[Instrument], market: Market) -> Iterator[Poll]:
    def ask_files(validators: Validators) -> tuple[Stories, Validators]:
        rows, _ = read_history(sources.files, {i.symbol for i in instruments}, market, sources.zone(market))
        contents = {"contents": str(pd.util.hash_pandas_object(rows, index=False).sum())}
        return [] if contents == validators else rows, contents

    def ask_akshare(symbol: str, validators: Validators) -> tuple[Stories, Validators]:
        return eastmoney.stories(symbol), validators

    def none_to_ask(_: Validators) -> tuple[Stories, Validators]:
        raise TidecastError("there is no A-share to ask about. List some in news.akshare or data.symbols.")

    eastmoney = Eastmoney(sources.timeout)
    # It is a search for the code, and an index shares its code with a stock.
    traded = [i.symbol for i in instruments if A_SHARE.fullmatch(i.symbol) and i.board != "index"]
    if sources.akshare is True and not traded:
        yield Poll("akshare", none_to_ask)
    for symbol in traded if sources.akshare is True else [spelled(name, "cn") for name in sources.akshare or []]:
        yield Poll(f"akshare {symbol}", partial(ask_akshare, symbol), [symbol])
    if sources.files is not None:
        yield Poll("files", ask_files, address="files")
