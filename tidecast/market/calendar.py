"""When each exchange is open, from exchange_calendars."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from tidecast.market.moments import distinct_moments, in_unit
from tidecast.market.rules import SESSIONS, Dates, Mask
from tidecast.market.symbols import Market

FIRST_YEAR = 1991  # the first that every calendar covers


@cache
def schedule(market: Market) -> pd.DataFrame:
    """Each session's open, break_start, break_end and close, on the exchange's own clock."""
    session = SESSIONS[market]
    if session.calendar is None:
        return pd.DataFrame(columns=["open", "break_start", "break_end", "close"], index=pd.DatetimeIndex([]))
    import exchange_calendars

    known_until = exchange_calendars.get_calendar(session.calendar, "2020-01-06", "2020-01-07").bound_max()
    end = min(known_until or pd.Timestamp.max, pd.Timestamp(date.today().year + 2, 12, 31))
    hours = exchange_calendars.get_calendar(session.calendar, f"{FIRST_YEAR}-01-01", end).schedule
    hours["close"] += pd.Timedelta(minutes=session.auction)
    return hours.apply(lambda times: times.dt.tz_convert(session.zone).dt.tz_localize(None))


@cache
def sessions(market: Market) -> Dates:
    return np.asarray(schedule(market).index.to_numpy("datetime64[D]"))


def closed(market: Market, days: Dates) -> Mask:
    """False where the calendar does not reach."""
    known = sessions(market)
    return (days > known[0]) & (days < known[-1]) & ~np.isin(days, known) if len(known) else np.zeros(len(days), bool)


def next_day(market: Market, day: np.datetime64) -> np.datetime64:
    """The next session; or where the calendar does not reach, the next weekday."""
    known = sessions(market)
    ahead = known[np.searchsorted(known, day, side="right") :] if len(known) and day >= known[0] else known[:0]
    return np.datetime64(ahead[0] if len(ahead) else np.busday_offset(day, 1, roll="backward"))


def nth_session(market: Market, first: date, count: int) -> np.datetime64:
    """`first` is the first."""
    ahead = np.busday_offset([first], np.arange(count + 30), roll="forward")
    return np.append(np.datetime64(first) - 1, ahead[~closed(market, ahead)])[count]  # type: ignore[no-any-return]


def off_hours(market: Market, moments: Dates) -> Mask:
    """Before the open, over lunch, or after the close. A bar may be stamped at its start or at its end."""
    turns, days = distinct_moments(in_unit(moments, "D"))
    hours, seconds = schedule(market).reindex(days), in_unit(moments, "s")
    opens, pauses, resumes, closes = (
        hours[time].to_numpy("datetime64[s]")[turns] for time in ("open", "break_start", "break_end", "close")
    )
    return np.asarray((seconds < opens) | ((seconds > pauses) & (seconds < resumes)) | (seconds > closes))
