"""Headlines, and the first decision that may see each."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.market import calendar
from tidecast.market.panel import Panel
from tidecast.market.rules import SESSIONS, Dates
from tidecast.market.symbols import identify

DecideAt = Literal["close", "pre-open"]

MARKET_WIDE = ""  # in place of a symbol
BEFORE_OPEN = pd.Timedelta(minutes=30)


@dataclass(frozen=True)
class Headlines:
    """Times are in UTC, with a zone."""

    table: pd.DataFrame  # known_at, published, symbol, text: a row for each story and symbol, in order of known_at
    notes: list[str] = field(default_factory=list)  # on what was left out or assumed in reading


def decision_moments(panel: Panel, decide_at: DecideAt) -> Dates:
    """In UTC, for each bar. By the calendar, so that the last bar's is the same once there is a next one."""
    markets = {identify(symbol).market for symbol in panel.symbols} if panel.market == "plain" else {panel.market}
    market = markets.pop() if len(markets) == 1 else "plain"
    if market == "plain":
        # With no known exchange, the day is taken to end where it ends first.
        local = panel.dates if panel.intraday else panel.days + 1
        return np.asarray(local.astype("datetime64[s]") - np.timedelta64(12, "h"))
    session, hours, days = SESSIONS[market], calendar.schedule(market), pd.DatetimeIndex(panel.days)
    usual_close = days + pd.Timedelta(session.close.isoformat())
    closes = hours["close"].reindex(days).fillna(usual_close.to_series(days)).to_numpy("datetime64[s]")
    moments = panel.dates if panel.intraday else closes
    if decide_at == "pre-open":
        following = np.searchsorted(calendar.sessions(market), panel.days, side="right")
        opens = (hours["open"] - BEFORE_OPEN).reset_index(drop=True).reindex(following).to_numpy("datetime64[s]")
        # Where the calendar misses the next bar, that bar opened before the calendar's next session.
        next_days = np.append(panel.days[1:], np.datetime64("9999-01-01"))
        moments = np.where(panel.ends_day & (opens.astype("datetime64[D]") <= next_days), opens, moments)
    zoned = pd.DatetimeIndex(moments).tz_localize(session.zone, ambiguous=True, nonexistent="shift_backward")
    return np.asarray(zoned.tz_convert(None).to_numpy("datetime64[s]"))


def first_seen_by(known_at: pd.Series, panel: Panel, decide_at: DecideAt) -> NDArray[np.intp]:
    """The bar whose decision is the first after each moment; one past the last bar if there is none."""
    moments = known_at.dt.tz_convert(None).to_numpy("datetime64[s]")
    return np.asarray(np.searchsorted(decision_moments(panel, decide_at), moments, side="right"))
