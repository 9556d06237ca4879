"""Which bars should exist by a moment, and which of those that came have ended."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tidecast.feeds.vendors.contract import DAILY, length_of
from tidecast.market import calendar
from tidecast.market.clock import newest_known
from tidecast.market.rules import SESSIONS, Mask
from tidecast.market.symbols import Market


def on_clock(moment: datetime, market: Market) -> pd.Timestamp:
    return pd.Timestamp(moment.astimezone(ZoneInfo(SESSIONS[market].zone)).replace(tzinfo=None))


def known_until(moment: datetime, market: Market, frequency: str) -> pd.Timestamp:
    """No bar with a later stamp has ended at `moment`."""
    return pd.Timestamp(newest_known(moment, market)) if frequency == DAILY else on_clock(moment, market)


def sessions_until(day: date, market: Market) -> pd.DatetimeIndex:
    """Those of the last two months. Where the calendar does not reach, weekdays."""
    days = np.busday_offset([day], np.arange(-45, 1), roll="backward")
    return pd.DatetimeIndex(days[~calendar.closed(market, days)])


def due_at(moment: datetime, market: Market, frequency: str) -> pd.Timestamp:
    """Bars are up to date at `moment` if the newest is stamped this, or later."""
    until = known_until(moment, market, frequency)
    sessions = sessions_until(until.date(), market)
    if frequency == DAILY:
        return sessions[-1]
    length, due = length_of(frequency), sessions[-2]
    for hours in calendar.schedule(market).reindex(sessions[-2:]).itertuples():
        close = hours.close - pd.Timedelta(minutes=SESSIONS[market].auction)
        bells = pd.DatetimeIndex([hours.open, hours.break_start, hours.break_end, close]).dropna()
        for first, last in zip(bells[::2], bells[1::2], strict=True):
            if until >= min(first + length, last):
                # Vendors start their bars at different times, but one must have ended within the last length.
                due = last if until >= last else until.floor("min") - length + pd.Timedelta(minutes=1)
    return due


def have_ended(stamps: pd.DatetimeIndex, now: datetime, market: Market, frequency: str, settle: timedelta) -> Mask:
    """A feed may be behind, so its newest bar counts only once it has had time to settle."""
    settled = stamps <= known_until(now - settle, market, frequency)
    return np.asarray(settled | ((stamps <= known_until(now, market, frequency)) & (stamps < stamps.max())))
