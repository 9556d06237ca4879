"""From a [data] section to the histories that it needs."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.settings import Data
from tidecast.feeds.vendors.akshare import AKSHARE
from tidecast.feeds.vendors.baostock import BAOSTOCK
from tidecast.feeds.vendors.contract import DAILY, Vendor
from tidecast.feeds.vendors.history import History
from tidecast.feeds.vendors.store import folder_of
from tidecast.feeds.vendors.yahoo import YAHOO
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Instrument, identify

VENDORS = {vendor.name: vendor for vendor in (BAOSTOCK, AKSHARE, YAHOO)}
FIRST_DAY = date(2010, 1, 1)  # without data.start
FIRST_MINUTES = timedelta(days=28)  # likewise, before the first download


@dataclass(frozen=True)
class Wanted:
    """Minute bars need daily ones too, for the ex-dates. Otherwise the two are one."""

    bars: History
    days: History

    @property
    def histories(self) -> list[History]:
        return [self.bars] if self.days is self.bars else [self.days, self.bars]

    def lacking(self) -> list[History]:
        lacking = [] if self.bars.is_complete else [self.bars]
        if self.days is self.bars or (self.days.has_start and self.vouched_for > self.bars.due):
            return lacking
        return lacking if self.is_complete else [self.days, *lacking]

    @property
    def vouched_for(self) -> pd.Timestamp:
        """The end of the last day that is known to be an ex-date, or not."""
        return self.days.record.rows.index.max() + pd.Timedelta(days=1) if self.days.record else pd.NaT

    @property
    def last(self) -> pd.Timestamp:
        stamps = self.bars.record.bars.index if self.bars.record else pd.DatetimeIndex([])
        return stamps[stamps < self.vouched_for].max()

    @property
    def is_complete(self) -> bool:
        unvouched = self.last < min(self.bars.last, self.bars.due)
        return self.bars.is_complete and self.days.has_start and not unvouched

    @property
    def is_usable(self) -> bool:
        return self.bars.has_start and self.days.has_start and (self.is_complete or pd.notna(self.last))


def wanted_by(data: Data, now: datetime, frequency: str) -> tuple[Vendor, dict[str, Wanted]]:
    if data.source is None:
        raise TidecastError(f"There is no vendor to ask. Set data.source to one of: {', '.join(VENDORS)}.")
    vendor = VENDORS[data.source]
    if not data.symbols:
        raise TidecastError(f'{vendor.name} must be told what to send. Set data.symbols, such as ["600519.SH"].')
    if frequency not in (known := [DAILY, *vendor.reach]):
        raise TidecastError(f"{vendor.name} has no {frequency} bars. Choose from: {', '.join(known)}.")
    try:
        # data.market changes the rules, but not where a symbol trades.
        instruments = [identify(identify(name, data.market).symbol) for name in data.symbols]
    except ValueError as error:
        raise TidecastError(f"data.symbols: {error}") from None
    for instrument in instruments:
        if lacked := vendor.lacks(instrument, frequency):
            others = [other.name for other in VENDORS.values() if not other.lacks(instrument, frequency)]
            raise TidecastError(
                f"data.symbols: {vendor.name} cannot send {instrument.symbol}, as it has no {lacked}. "
                + (f"Set data.source to {' or '.join(others)}." if others else "Leave it out.")
            )
    return vendor, {i.symbol: wanted_of(i, vendor, data, now, frequency) for i in instruments}


def wanted_of(instrument: Instrument, vendor: Vendor, data: Data, now: datetime, frequency: str) -> Wanted:
    folder, zone = folder_of(data.store, vendor.name), ZoneInfo(SESSIONS[instrument.market].zone)
    end = data.end or now
    until = min(end if isinstance(end, datetime) else datetime.combine(end, time.max, zone), now)
    start = data.start or (FIRST_DAY if frequency == DAILY else until.date() - FIRST_MINUTES)
    if start > until.astimezone(zone).date():
        raise TidecastError(f"There are no bars from {start} to {until.date()}. Set data.start to an earlier day.")
    bars = History(vendor, folder, instrument, frequency, start, until)
    if frequency == DAILY:
        return Wanted(bars, bars)
    if data.start is None and bars.record:
        bars.start = min(bars.record.label.start, until.date())
    return Wanted(bars, History(vendor, folder, instrument, DAILY, bars.start, until))
