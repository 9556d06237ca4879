"""Puts a config's bars and headlines on Redis: as they come, or as they once came."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from tidecast.errors import TidecastError
from tidecast.feeds.streams.messages import Clock, Message
from tidecast.feeds.streams.telling import tell_bar, tell_headlines, tell_rescaled, time_of
from tidecast.market.blocks import block_of
from tidecast.market.headlines import decision_moments, first_seen_by
from tidecast.market.panel import RECENT_BARS, Panel
from tidecast.models.schedule import plan_folds
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import Source, with_source
from tidecast.workflows.news_reading import STALE
from tidecast.workflows.paper.polling import complete_bars, poll, revisions
from tidecast.workflows.paper.settings import Paper

if TYPE_CHECKING:
    from tidecast.feeds.streams.redis_stream import Stream


def interval(paper: Paper, panel: Panel) -> float:
    return paper.poll or (30 if panel.intraday else 600)


class Recording:
    """From `start`, or from where the backtest's test starts."""

    def __init__(self, settings: Config, source: Source, start: date | None = None) -> None:
        self.seen = poll(settings, source, None, "nothing")
        panel, headlines = self.seen.panel, self.seen.headlines
        training = settings.training.model_copy(update={"test_start": start}) if start else settings.training
        self.first = max(plan_folds(panel.dates, training)[0].first, 1)
        # The later of the two moments, so that accounts of either kind can follow.
        self.moments = decision_moments(panel, "pre-open") if headlines is not None else None
        self.by_bar = (
            {}
            if headlines is None
            else headlines.groupby(first_seen_by(headlines["known_at"], panel, "pre-open")).indices
        )

    def bars(self, last: Callable[[], datetime | None], speed: float) -> Iterator[int]:
        """Always the one after `last`, so that what a listener has lost comes again."""
        dates, due = self.seen.panel.dates, time.monotonic()
        while (
            bar := int(np.searchsorted(dates, np.datetime64(after), "right")) if (after := last()) else self.first
        ) < len(dates):
            time.sleep(max(due - time.monotonic(), 0))
            due = time.monotonic() + (1 / speed if speed else 0)
            yield bar

    def messages(self, bar: int) -> list[Message]:
        messages: list[Message] = [*tell_bar(self.seen.panel, bar, replayed=True)]
        if self.seen.headlines is not None and self.moments is not None:
            moment = min(self.moments[bar].item().replace(tzinfo=UTC), datetime.now(UTC))
            messages += [*tell_headlines(self.seen.headlines.iloc[self.by_bar.get(bar, [])]), Clock(time=moment)]
        return messages


def connect(
    config: Settings, overrides: Sequence[str], on_news: Callable[[str], None]
) -> tuple[Config, Source, "Stream"]:
    from tidecast.feeds.streams.redis_stream import Stream

    settings, source = with_source(load_config(config, overrides)[0])
    if not settings.paper.redis:
        raise TidecastError("There is no Redis to publish on. Set paper.redis, as in redis://localhost:6379.")
    return settings, source, Stream(settings.paper.redis, settings.paper.stream, on_news)


def replay(
    config: Settings,
    overrides: Sequence[str] = (),
    start: date | None = None,
    speed: float = 0,
    on_news: Callable[[str], None] = print,
) -> Iterator[datetime]:
    """Yields each bar's time once it is published. It goes on from where the stream has got to."""
    settings, source, stream = connect(config, overrides, on_news)
    recording = Recording(settings, source, start)
    panel = recording.seen.panel
    for bar in recording.bars(stream.cursor, speed):
        stream.publish(recording.messages(bar), len(panel.symbols), time_of(panel, bar))
        yield time_of(panel, bar)


def publish(
    config: Settings,
    overrides: Sequence[str] = (),
    on_news: Callable[[str], None] = print,
    accept_missing: bool = False,
) -> Iterator[datetime]:
    """Yields each bar's time once it is published, for ever. `accept_missing` counts for the first look."""
    settings, source, stream = connect(config, overrides, on_news)
    now = datetime.now(UTC)  # by which the last good look had all the headlines
    seen, sent = poll(settings, source, None, "lacking"), set[tuple[object, ...]]()
    failure = told = None
    rescaled = np.ones(len(seen.panel.symbols))
    while True:
        panel, cursor = seen.panel, stream.cursor()
        if seen.headlines is not None:
            since = min(now, cursor.replace(tzinfo=UTC)) if cursor else now - timedelta(days=10)
            recent = tell_headlines(seen.headlines[seen.headlines["known_at"] > since - STALE])
            keyed = {(each.published, each.symbol, each.text): each for each in recent}
            stream.publish([each for key, each in keyed.items() if key not in sent or not cursor], len(panel.symbols))
            sent = set(keyed)
        for bar in complete_bars(seen, cursor, accept_missing):
            stream.publish(tell_rescaled(panel, bar, rescaled), len(panel.symbols), time_of(panel, bar))
            yield time_of(panel, bar)
        stream.publish([Clock(time=now)], len(panel.symbols))
        if (late := failure or seen.late) and late != told:
            on_news(f"Data late. {late}")
        told, accept_missing = late, False
        time.sleep(interval(settings.paper, panel))
        try:
            now, seen, failure = datetime.now(UTC), poll(settings, source, None, "lacking"), None
        except TidecastError as error:
            failure = str(error)
        else:
            untold = dict(zip(panel.symbols, rescaled, strict=True))
            rescaled, _ = revisions(block_of(panel, slice(-RECENT_BARS, None)), seen.panel)
            rescaled *= [untold.get(symbol, 1) for symbol in seen.panel.symbols]
