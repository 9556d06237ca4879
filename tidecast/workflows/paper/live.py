"""The live loop: on polled sources, on a Redis stream, or on a replay."""

import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any

from tidecast.errors import TidecastError
from tidecast.feeds.streams.messages import Bars, Close
from tidecast.garbage import short_pauses
from tidecast.market.headlines import decision_moments
from tidecast.workflows.config_file import Settings
from tidecast.workflows.paper.daily import catch_up, open_trader
from tidecast.workflows.paper.follower import Follower
from tidecast.workflows.paper.newsroom import file_headlines
from tidecast.workflows.paper.outbox import deliver, notify, title_of, write_health
from tidecast.workflows.paper.polling import Poll, poll
from tidecast.workflows.paper.publishing import Recording, interval
from tidecast.workflows.paper.trader import Decision, Trader

HEARTBEAT = 5  # seconds


def paper_run(
    config: Settings,
    account: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    *,
    replay: bool = False,
    speed: float = 0,
    until: datetime | None = None,
    accept_missing: bool = False,
    on_news: Callable[[str], None] = print,
) -> Iterator[Decision]:
    """Yields each decision once it is committed, up to the one after bar `until`. `speed` is in bars a second."""
    with open_trader(config, account, overrides, wait=0) as trader:
        loop = Loop(trader, on_news, accept_missing)
        source = loop.replayed(speed) if replay else loop.streamed() if trader.settings.paper.redis else loop.polled()
        with loop.beating(), short_pauses():
            for decision in source:
                if decision:
                    yield decision
                    trader.forecaster.train_ahead()
                if not decision or decision.delivery == "sent":  # one from the past is soon overtaken
                    loop.tell()
                if until and trader.last and trader.last >= until and not trader.undecided:
                    break
            loop.tell()


class Loop:
    """Each source yields decisions as they are made, and None when it has had a look and made none."""

    def __init__(self, trader: Trader, on_news: Callable[[str], None], accept_missing: bool) -> None:
        self.trader, self.journal, self.paper, self.on_news = trader, trader.journal, trader.settings.paper, on_news
        self.trouble: str | None = None
        self.feeds: Sequence[Any] = ()
        self.next_try, self.accept_missing = 0.0, accept_missing

    @contextmanager
    def beating(self) -> Iterator[None]:
        """From a thread, since the loop may wait long for a poll or a fit."""
        folder, over = self.journal.folder, threading.Event()

        def beat() -> None:
            while not over.is_set():
                with suppress(OSError):  # the next one may get through
                    write_health(folder, "late" if self.trouble else "running", self.trouble, self.feeds)
                over.wait(HEARTBEAT)

        (heart := threading.Thread(target=beat, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            heart.join()
            write_health(folder, "stopped", "`tidecast paper run` resumes it.", self.feeds)

    def tell(self) -> None:
        for text in self.journal.fresh_notices:
            self.on_news(text)
        self.journal.fresh_notices.clear()
        if time.monotonic() > self.next_try:
            try:
                deliver(self.journal, self.paper.notify)
            except (TidecastError, PermissionError) as error:  # a spreadsheet may have the orders open
                self.on_news(str(error))
                self.next_try = time.monotonic() + 60

    def report(self, trouble: str | None) -> None:
        if trouble and trouble != self.trouble:
            self.on_news(trouble)
            try:
                notify(self.paper.notify, title_of(self.journal.folder), f"Data late. {trouble}")
            except TidecastError as error:
                self.on_news(str(error))
        self.trouble = trouble

    def follower_of(self, seen: Poll, timeout: float) -> Follower:
        """On the config's own bars, which name the symbols and warm the account up."""
        if self.trader.started:
            with self.journal.transaction():
                self.trader.adopt(seen.panel)
        follower = Follower(self.trader, seen.panel, timeout)
        follower.trusts_next = self.accept_missing
        return follower

    def warm_up(self, follower: Follower, seen: Poll) -> None:
        """With the headlines from before a new account's first bar."""
        follower.begin()
        if seen.headlines is not None and self.trader.history.last and self.trader.settings.news:
            end = decision_moments(self.trader.history.panel, self.trader.settings.news.decide_at)[-1]
            with self.journal.transaction():
                file_headlines(self.journal, seen.headlines[seen.headlines["known_at"].dt.tz_convert(None) < end])

    def polled(self) -> Iterator[Decision | None]:
        trader, follower = self.trader, None
        while True:
            try:
                seen = poll(trader.settings, trader.source, None, "lacking")
            except TidecastError as error:
                if follower is None:
                    raise
                self.report(str(error))  # as when a file is read while it is being written
            else:
                follower, self.feeds = follower or self.follower_of(seen, float("inf")), seen.feeds
                yield from catch_up(follower, seen, follower.trusts_next)
                self.report(follower.trouble or seen.late)
            yield None
            assert follower is not None
            pause, moment = interval(self.paper, follower.source), trader.undecided and trader.decides_at
            time.sleep(min(pause, max(moment.timestamp() - time.time(), 0) + 1) if moment else pause)

    def replayed(self, speed: float) -> Iterator[Decision | None]:
        recording = Recording(self.trader.settings, self.trader.source)
        follower = self.follower_of(recording.seen, self.paper.timeout)
        for bar in recording.bars(lambda: self.trader.last, speed):
            follower.take(("", message) for message in recording.messages(bar))
            if not self.trader.started:
                self.warm_up(follower, recording.seen)
            yield from follower.advance()
            self.report(follower.trouble)
            if speed:
                yield None
            if follower.trouble:
                raise TidecastError(f"{follower.trouble} Replay the bars that the account began with.")

    def streamed(self) -> Iterator[Decision | None]:
        from tidecast.feeds.streams.redis_stream import Stream

        trader = self.trader
        stream = Stream(str(self.paper.redis), self.paper.stream, self.report)
        follower = self.follower_of(seen := poll(trader.settings, trader.source, None, "nothing"), self.paper.timeout)
        self.journal.state("id", group := self.journal.fact("id") or uuid.uuid4().hex)
        owed: dict[datetime, list[bytes]] = defaultdict(list)  # messages that no commit covers yet
        next_look = 0.0
        while True:
            batch = stream.read(group)
            follower.take((key.decode(), message) for key, message in batch)
            for key, message in batch:
                owed[message.time if isinstance(message, Bars | Close) else datetime.min].append(key)
            if not trader.started:
                if batch and not any(close.replayed for close in follower.closes.values()):
                    continue  # to the end of the backlog
                self.warm_up(follower, seen)
            yield from follower.advance()
            if follower.stuck and time.monotonic() > next_look:
                # The config's own source may have what the stream has lost, or the ex-date that it left out.
                next_look = time.monotonic() + interval(self.paper, seen.panel)
                with suppress(TidecastError):  # the gap is reported either way
                    follower.source = (seen := poll(trader.settings, trader.source, None, "nothing")).panel
                if trader.started:
                    until = follower.held_back or max(follower.bars) - timedelta(microseconds=1)
                    yield from catch_up(follower, seen, until=until)
            waiting = {*follower.bars, *follower.closes}
            stream.acknowledge(group, [key for when in list(owed) if when not in waiting for key in owed.pop(when)])
            self.report(follower.trouble if follower.stuck else None)
            yield None
