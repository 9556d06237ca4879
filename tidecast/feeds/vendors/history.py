"""One symbol's history: whether it is up to date, and how a download extends or revises it."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path

import pandas as pd

from tidecast.feeds.vendors import store
from tidecast.feeds.vendors.contract import (
    AMOUNTS,
    DAILY,
    PRICES,
    Ask,
    Reply,
    Request,
    UnknownSymbol,
    Vendor,
    VendorError,
    joined,
)
from tidecast.feeds.vendors.store import Label, Record, Revision
from tidecast.feeds.vendors.timetable import due_at, have_ended, known_until, on_clock, sessions_until
from tidecast.market.symbols import Instrument

GRACE = 5  # sessions without a bar, after which a stock may have stopped trading
OVERLAP = 20  # stored bars that are asked for again, to see whether the vendor has changed them
# Yahoo's figures are rounded after each split. A smaller change is no revision.
TOLERANCES = {**dict.fromkeys([*PRICES, "pre_close", "is_st"], 1e-5), **dict.fromkeys(AMOUNTS, 1e-3), "volume": 0.01}


@dataclass
class History:
    vendor: Vendor
    folder: Path
    instrument: Instrument
    frequency: str
    start: date
    until: datetime
    revised: Revision | None = None  # in this update

    def __post_init__(self) -> None:
        self.path = store.path_for(self.folder, self.instrument.symbol, self.frequency)
        self.record = store.load(self.path)

    @cached_property
    def due(self) -> pd.Timestamp:
        return due_at(self.until, self.instrument.market, self.frequency)

    @property
    def has_start(self) -> bool:
        return self.record is not None and self.record.label.start <= self.start

    @property
    def last(self) -> pd.Timestamp:
        return self.record.bars.index.max() if self.record else pd.NaT

    def date_of(self, fact: str) -> pd.Timestamp:
        return pd.Timestamp(self.record.label.facts.get(fact) if self.record else None)

    @property
    def is_complete(self) -> bool:
        if not (self.record and self.has_start):
            return False
        if self.last >= self.due or self.date_of("listed") > self.due:
            return True
        market = self.instrument.market
        if (delisted := self.date_of("delisted")) <= self.due:
            return bool(delisted.date() <= self.start or self.last >= sessions_until(delisted.date(), market)[-2])
        # Holidays that no calendar of ours has, and the last minutes of a session, in which nothing may trade.
        slack = pd.Timedelta(days=11 if market == "plain" else 0, minutes=5)
        settled = known_until(self.record.label.asked - self.vendor.settle, market, self.frequency) >= self.due
        return bool(settled and self.last > self.due - slack)

    @property
    def may_have_stopped(self) -> bool:
        """A vendor without rows for suspended days cannot say so, but it is not late for a week."""
        if not self.record or self.instrument.board == "index":
            return False
        asked = on_clock(self.record.label.asked, self.instrument.market)
        if self.vendor.shows_suspensions:
            return bool(self.date_of("delisted") <= min(self.due, asked))
        return bool(self.last < sessions_until(asked.date(), self.instrument.market)[-GRACE - 1])

    @property
    def due_when_asked(self) -> pd.Timestamp:
        assert self.record
        return due_at(self.record.label.asked, self.instrument.market, self.frequency)

    def fetch(self, ask: Ask, now: datetime, afresh: bool) -> None:
        """Stored bars are changed and added to, but never dropped: a reply that lacks them may have been cut short."""
        now, market = min(now, datetime.now(UTC)), self.instrument.market
        before = self.record or Record(joined([]), Label(start=self.start, asked=now, facts={}))
        old, start = before.bars, min(self.start, before.label.start)
        end = max([on_clock(self.until, market), *old.index[-1:]]).date()
        whole = Request(self.instrument, self.frequency, start, end, max(on_clock(now, market).date(), end))
        tail = self.download_tail(ask, whole, now, old) if self.has_start and not afresh else None
        reply = tail or self.download(ask, whole, now)
        if (latest := store.load(self.path)) and latest.label != before.label:
            self.record = latest  # another program saved it while this one waited for the line
            self.fetch(ask, now, afresh)
            return

        new = reply.bars[reply.bars["close"].notna() | ~reply.bars.index.isin(old.index)]
        new = new.assign(open=new["open"].fillna(old["open"]))
        if new.empty and old.empty and not reply.facts:
            raise UnknownSymbol(f"it has no bars from {start} on. Check the symbol and data.start")
        if len(changed := changes(old, new)):
            self.revised = Revision(noticed=now, first=changed[0].to_pydatetime(), bars=len(changed))
        facts, revision = reply.facts or before.label.facts, self.revised or before.label.revision
        self.record = Record(joined([before.rows, new]), Label(start=start, asked=now, facts=facts, revision=revision))
        store.save(self.path, self.record)

    def download_tail(self, ask: Ask, whole: Request, now: datetime, old: pd.DataFrame) -> Reply | None:
        """None if a revision may go further back."""
        traded = old.index[old["suspended"] != 1]
        if traded.empty:
            return None
        # The first bar of a reply has no close before it to show an ex-date, so it serves only as a check.
        anchor = traded[-OVERLAP:][0]
        reply = self.download(ask, replace(whole, start=anchor.date()), now)
        if len(changes(old.loc[[anchor], PRICES], reply.bars)):
            return None
        return replace(reply, bars=reply.bars[reply.bars.index > anchor])

    def download(self, ask: Ask, request: Request, now: datetime) -> Reply:
        daily, market = self.frequency == DAILY, self.instrument.market
        if not daily:
            earliest = request.today - timedelta(days=self.vendor.reach[self.frequency])
            request = replace(request, start=max(request.start, earliest))
        reply = self.vendor.download(ask, request)
        rows = joined([reply.bars])
        rows[[*PRICES, "pre_close"]] = rows[[*PRICES, "pre_close"]].where(lambda prices: prices > 0)
        rows.loc[rows["close"].isna(), PRICES] = float("nan")
        if daily and self.has_start and self.last < rows.index.min():
            raise VendorError(f"its reply lacks the bars between {self.last.date()} and {rows.index.min().date()}")

        ended = have_ended(rows.index, now, market, self.frequency, self.vendor.settle)
        # Minute bars need to know whether today is an ex-date, so what is fixed at the open is kept.
        today = rows[~ended & (rows.index <= on_clock(now, market)) & daily]
        today = today.drop(columns=["high", "low", "close", "volume", "amount", "turnover_rate", "suspended"])
        return replace(reply, bars=joined([rows[ended], today]))


def changes(old: pd.DataFrame, new: pd.DataFrame) -> pd.DatetimeIndex:
    """The new bars, within the span of the old, that have other figures or were not there."""
    new = new[new["close"].notna() & (new.index >= old.index.min()) & (new.index <= old.index.max())]
    differs = ~new.index.isin(old.index)
    for column in old.columns.intersection(list(TOLERANCES)):
        before, after = old[column].reindex(new.index), new[column]
        if column in AMOUNTS:
            before, after = before.fillna(0), after.fillna(0)
        differs |= ((after - before).abs() > TOLERANCES[column] * before.abs()).to_numpy()
    return new.index[differs]
