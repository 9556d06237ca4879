"""When things become known."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Market


def known_at(day: date, market: Market) -> datetime:
    """A daily bar is known at its exchange's close."""
    session = SESSIONS[market]
    return datetime.combine(day, session.close, ZoneInfo(session.zone))


def newest_known(moment: datetime, market: Market) -> date:
    """The last date whose bar, if it has one, is known at `moment`."""
    day = moment.astimezone(ZoneInfo(SESSIONS[market].zone)).date()
    return day if known_at(day, market) <= moment else day - timedelta(days=1)
