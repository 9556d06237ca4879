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


def has_ended(time: datetime, intraday: bool, market: Market, now: datetime) -> bool:
    """Of a bar with that stamp. On an unknown exchange's clock, it may be as late as anywhere."""
    zone = ZoneInfo("Etc/GMT-14" if market == "plain" else SESSIONS[market].zone)
    clock = now.astimezone(zone).replace(tzinfo=None)
    return time <= clock if intraday or market == "plain" else time.date() <= newest_known(now, market)
