"""One symbol's history: whether it is up to date, and how a download extends or revises it."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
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
from tidecast.feeds.vendors.timetable import due_at, have_ended, known_until, on_clock
from tidecast.market.symbols import Instrument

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

    @property
    def is_complete(self) -> bool:
        if not (self.record and self.has_start):
            return False
        facts, market = self.record.label.facts, self.instrument.market
        if self.last >= self.due or pd.Timestamp(facts.get("listed")) > self.due:
            return True
        if (delisted := pd.Timestamp(facts.get("delisted"))) <= self.due:
            return bool(delisted.date() <= self.start or self.last >= delisted - pd.Timedelta(days=20))
        # Holidays that no calendar of ours has, and the last minutes of a session, in which nothing may trade.
        slack = pd.Timedelta(days=11 if market == "plain" else 0, minutes=5)
        settled = known_until(self.record.label.asked - self.vendor.settle, market, self.frequency) >= self.due
        return bool(settled and self.last > self.due - slack)

    def fetch(self, ask: Ask, now: datetime, afresh: bool) -> None:
        """Stored bars are changed and added to, but never dropped: a reply that lacks them may have been cut short."""
        now, market = min(now, datetime.now(UTC)), self.instrument.market
        old = self.record.bars if self.record else joined([])
        start = min(self.start, self.record.label.start) if self.record else self.start
        end = max([on_clock(self.until, market), *old.index[-1:]]).date()
        whole = Request(self.instrument, self.frequency, start, end, max(on_clock(now, market).date(), end))
        traded = old.index[old["suspended"] != 1]

        reply = None
        if self.has_start and len(traded) and not afresh:
            # The first bar of a reply has no close before it to show an ex-date, so it serves only as a check.
            anchor = traded[-OVERLAP:][0]
            reply = self.download(ask, replace(whole, start=anchor.date()), now)
            if changes(old.loc[[anchor], PRICES], reply.bars).empty:
                reply = replace(reply, bars=reply.bars[reply.bars.index >= anchor].drop(anchor, errors="ignore"))
            else:
                reply = None  # the revision may go further back
        reply = reply or self.download(ask, whole, now)

        new = reply.bars[reply.bars["close"].notna() | ~reply.bars.index.isin(old.index)]
        new = new.assign(open=new["open"].fillna(old["open"]))
        if new.empty and old.empty and not reply.facts:
            raise UnknownSymbol(f"it has no bars from {start} on. Check the symbol and data.start")
        kept = self.record.rows if self.record else old
        if len(changed := changes(old, new).union(new.index[new["close"].notna()].difference(old.index))):
            changed = changed[(changed >= old.index.min()) & (changed <= old.index.max())]
        if len(changed):
            self.revised = Revision(noticed=now, first=changed[0].to_pydatetime(), bars=len(changed))
        before = self.record.label if self.record else Label(start=start, asked=now, facts={})
        label = Label(
            start=start, asked=now, facts=reply.facts or before.facts, revision=self.revised or before.revision
        )
        self.record = Record(joined([kept, new]), label)
        store.save(self.path, self.record)

    def download(self, ask: Ask, request: Request, now: datetime) -> Reply:
        daily, market = self.frequency == DAILY, self.instrument.market
        if not daily:
            earliest = request.today - timedelta(days=self.vendor.reach[self.frequency])
            request = replace(request, start=max(request.start, earliest))
        reply = self.vendor.download(ask, request)
        rows = joined([reply.bars])
        rows[[*PRICES, "pre_close"]] = rows[[*PRICES, "pre_close"]].where(lambda prices: prices > 0)
        rows.loc[rows["close"].isna(), PRICES] = np.nan
        if daily and self.has_start and self.last < rows.index.min():
            raise VendorError(f"its reply lacks the bars between {self.last.date()} and {rows.index.min().date()}")

        ended = have_ended(rows.index, now, market, self.frequency, self.vendor.settle)
        # Minute bars need to know whether today is an ex-date, so what is fixed at the open is kept.
        today = rows[~ended & (rows.index <= on_clock(now, market)) & daily]
        today = today.drop(columns=["high", "low", "close", "volume", "amount", "turnover_rate", "suspended"])
        return replace(reply, bars=joined([rows[ended], today]))


def changes(old: pd.DataFrame, new: pd.DataFrame) -> pd.DatetimeIndex:
    """The bars that both have, with other figures."""
    shared = old.index.intersection(new.index[new["close"].notna()])
    differs = np.zeros(len(shared), bool)
    for column in old.columns.intersection(list(TOLERANCES)):
        before, after = old.loc[shared, column], new.loc[shared, column]
        if column in AMOUNTS:
            before, after = before.fillna(0), after.fillna(0)
        differs |= ((after - before).abs() > TOLERANCES[column] * before.abs()).to_numpy()
    return shared[differs]
