"""From messages, in any order and any number of times, to an account's steps, each once and in order."""

import time as clock
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np
import pandas as pd

from tidecast.errors import some
from tidecast.feeds.streams.messages import Bad, Bar, Bars, Clock, Close, Headline, Message
from tidecast.market import calendar
from tidecast.market.clock import has_ended
from tidecast.market.panel import Panel, is_sparse
from tidecast.market.symbols import spelled
from tidecast.workflows.paper.jumps import jumping
from tidecast.workflows.paper.newsroom import file_headlines
from tidecast.workflows.paper.polling import MOST_MISSING
from tidecast.workflows.paper.trader import Decision, Trader

MOST_WAITING = 5_000_000  # bars. Past that they are dropped, and the gap is noticed.
SKEW = timedelta(minutes=1)  # between the publisher's clock and ours

symbol_of = lru_cache(2**16)(spelled)


class Follower:
    """`now` stands in for the clock."""

    def __init__(self, trader: Trader, source: Panel, timeout: float, now: datetime | None = None) -> None:
        self.trader, self.journal, self.source, self.timeout, self.now = trader, trader.journal, source, timeout, now
        self.bars: dict[datetime, dict[str, Bar]] = defaultdict(dict)
        self.closes: dict[datetime, Close] = {}
        self.told_until = datetime.min.replace(tzinfo=UTC)
        self.heard, self.replayed = clock.monotonic(), bool(trader.journal.fact("replayed"))
        self.trouble: str | None = None  # why it waits
        self.held_back: datetime | None = None  # a closed timestamp, for a jump in it
        self.trusts_next = False  # on the user's word that its prices are right

    def take(self, messages: Iterable[tuple[str, Message | Bad]]) -> None:
        """Each with a name to set it aside under. Headlines are committed here, and bars wait for their step."""
        now, headlines, refused = self.now or datetime.now(UTC), [], []
        for name, message in messages:
            if problem := self.problem_with(message, now):
                refused.append(f"Message {name} was set aside: {problem}.")
            elif isinstance(message, Headline):
                headlines.append(message)
            elif isinstance(message, Clock):
                self.told_until = max(self.told_until, message.time)
            elif isinstance(message, Bars | Close) and self.awaits(message.time):
                self.heard = clock.monotonic()
                if isinstance(message, Close):
                    self.closes[message.time] = message
                else:
                    self.bars[message.time].update((bar.symbol, bar) for bar in message.bars)
        if headlines or refused:
            with self.journal.transaction():
                for text in refused:
                    self.journal.notice("message", text)
                if headlines and self.trader.settings.news:
                    file_headlines(self.journal, self.tabled(headlines))

    def awaits(self, time: datetime) -> bool:
        return self.trader.last is None or time > self.trader.last

    def problem_with(self, message: Message | Bad, now: datetime) -> str | None:
        market, intraday = self.source.market, self.source.intraday
        if isinstance(message, Bad):
            return message.reason
        if isinstance(message, Clock | Headline):
            moment = message.time if isinstance(message, Clock) else message.known_at
            return "its time is in the future" if moment > now + SKEW else None
        if not intraday and message.time.time() != datetime.min.time():
            return "it has a time of day, and this account's bars are daily"
        if not has_ended(message.time, intraday, market, now + SKEW):
            return f"the bar of {message.time} has not ended"
        if isinstance(message, Close):
            return None
        for bar in message.bars:
            bar.symbol = symbol_of(bar.symbol, market)
        if self.awaits(message.time):
            return "too many bars are waiting" if len(self.bars) * len(self.source.symbols) > MOST_WAITING else None
        panel = self.trader.history.panel
        for row in np.flatnonzero(panel.dates == np.datetime64(message.time)):
            closes = dict(zip(panel.symbols, panel.close[row].tolist(), strict=True))
            for bar in message.bars:
                if (
                    bar.symbol in closes
                    and bar.close
                    and bar.volume != 0
                    and not bar.suspended
                    and bar.close != closes[bar.symbol]
                ):
                    return f"its bar of {bar.symbol} is late or revised, since {panel.dates[row]} is closed"
        return None

    def tabled(self, headlines: list[Headline]) -> pd.DataFrame:
        from tidecast.feeds.news.load import mapped
        from tidecast.feeds.news.mentions import Mentions

        market, news = self.source.market, self.trader.settings.news
        rows = [
            (h.known_at, h.published or h.known_at, h.symbol and symbol_of(h.symbol, market), h.text, h.score)
            for h in headlines
        ]
        table = pd.DataFrame(rows, columns=["known_at", "published", "symbol", "text", "score"])
        if (untagged := table["symbol"].isna()).any() and news:
            table = pd.concat(
                [table[~untagged], mapped(table[untagged], Mentions(self.source.instruments, news.aliases, market))]
            )
        return table[table["symbol"].isin([*self.source.symbols, ""])]

    @property
    def timed_out(self) -> bool:
        return clock.monotonic() > self.heard + self.timeout

    @property
    def stuck(self) -> bool:
        """Whether the trouble is more than messages that are still on their way."""
        return bool(self.held_back or (self.trouble and self.timed_out))

    def ready(self) -> tuple[datetime, str] | None:
        """The next timestamp, if it can be settled, and what closed it. A replay takes jumps as a backtest does."""
        following, self.held_back = self.closed(), None
        if not following or not self.trader.started or self.trusts_next or self.is_replayed(following[0]):
            return following
        time, bars = following[0], self.bars[following[0]]
        exposed = sorted(self.trader.exposed & self.trader.history.followed & bars.keys())
        if jumped := jumping(self.trader.history, time, [bars[symbol] for symbol in exposed]):
            self.held_back = time
            self.trouble = (
                f"{some(jumped)} jumps on {self.spell(time)} as if by a split, and the data has no ex-date. Add it to "
                "data.actions. If the price is right, run the command once with --accept-missing."
            )
        return None if jumped else following

    def is_replayed(self, time: datetime) -> bool:
        return time in self.closes and self.closes[time].replayed

    def closed(self) -> tuple[datetime, str] | None:
        last, self.trouble = self.trader.last, None
        waiting = sorted({*self.bars, *self.closes})
        if not waiting:
            return None
        # A marker that follows on from the last step outranks any stray bars before it.
        time = next((each for each, close in self.closes.items() if last and close.previous == last), waiting[0])
        close, bars = self.closes.get(time), self.bars[time]
        if self.trader.history.last and self.skips(time, close, self.trader.history.last):
            self.trouble = f"There is a gap between {self.spell(self.trader.history.last)} and {self.spell(time)}."
            return None
        if close and len(bars) >= (close.count or 0):
            return time, "marker"
        if not self.timed_out:
            return None
        panel = self.trader.history.panel if self.trader.history.last else self.source
        expected = {symbol for symbol, row in zip(panel.symbols, panel.has_row[-1], strict=True) if row} & {
            *self.source.symbols
        }
        if len(missing := expected - bars.keys()) > MOST_MISSING * len(expected) or not bars:
            self.trouble = f"{self.spell(time)} lacks {len(missing)} of {len(expected)} symbols."
            return None
        return time, "timeout"

    def skips(self, time: datetime, close: Close | None, last: datetime) -> bool:
        if close and close.previous:
            return close.previous > last
        sessions, days = calendar.sessions(self.source.market), np.array([last, time], "datetime64[D]")
        return bool(((sessions > days[0]) & (sessions < days[1])).any()) and not is_sparse(np.unique(self.source.days))

    def spell(self, time: datetime) -> str:
        return str(time if self.source.intraday else time.date())

    def begin(self) -> None:
        """A new account starts with a replay's first bar, and otherwise with the newest. Earlier ones warm it up."""
        marked = sorted(self.closes) or sorted(self.bars)[: self.timed_out]
        if marked:
            start = marked[0] if any(close.replayed for close in self.closes.values()) else marked[-1]
            self.forget(start - timedelta(microseconds=1))
            with self.journal.transaction():
                self.trader.adopt(self.source, start)

    def forget(self, until: datetime) -> None:
        for waiting in (self.bars, self.closes):
            for time in [time for time in waiting if time <= until]:
                del waiting[time]

    def advance(self) -> Iterator[Decision]:
        """Each is committed before it is yielded."""
        trader = self.trader
        if not trader.started:
            self.begin()
        with self.journal.transaction():
            trader.correct()
        while True:
            following, decision = self.ready() if trader.history.followed else None, None
            if not (following or self.may_decide()):
                return
            with self.journal.transaction():
                if following and not trader.undecided:
                    time, closed_by = following
                    self.replayed, self.trusts_next = self.is_replayed(time), False
                    self.journal.state("replayed", self.replayed)
                    trader.settle(time, self.bars[time], closed_by)
                    self.forget(time)
                    following = self.ready()
                if following or self.may_decide():
                    is_newest = not (self.replayed or following or self.trouble)
                    in_time = is_newest and trader.is_in_time(self.now or datetime.now(UTC))
                    decision = trader.decide("replayed" if self.replayed else "sent" if in_time else "never sent")
            if decision:
                yield decision

    def may_decide(self) -> bool:
        """Once all the news that it may see is in; or if that is overdue and the publisher has gone silent."""
        if not self.trader.undecided:
            return False
        moment = self.trader.decides_at
        if moment is None or self.told_until >= moment:
            return True
        overdue = (self.now or datetime.now(UTC)) > moment + timedelta(seconds=self.timeout) and self.timed_out
        return overdue and not (self.bars or self.closes)
