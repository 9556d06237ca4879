"""A last bar that was saved before it had ended, whose close is no close."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from tidecast.errors import some
from tidecast.feeds.rows import Positions, Rows
from tidecast.feeds.settings import Data
from tidecast.market import calendar
from tidecast.market.clock import known_at
from tidecast.market.panel import is_sparse
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Market

RECENT_BARS = 20
THIN = 0.6  # of the usual volume


def check_last_bars(rows: Rows, bars: list[Positions], data: Data) -> None:
    """Leaves out those that are surely unfinished, and flags those that look it. `bars` are whole, uncut by dates."""
    bars = [own[-RECENT_BARS - 1 :] for own in bars if len(own) and rows.kept[own[-1]]]
    if data.last_bar == "keep" or not bars:
        return
    lasts = [int(own[-1]) for own in bars]
    moments = rows.moments.view(np.int64)[lasts].tolist()
    latest, verdicts = max(moments), dict[tuple[object, ...], bool]()
    early, rest = [], []
    for own, last, moment in zip(bars, lasts, moments, strict=True):
        table = rows.table_of(last)
        if (key := (id(table), moment, rows.instruments[rows.codes[last]].market)) not in verdicts:
            verdicts[key] = moment == latest if data.last_bar else saved_early(rows, own)
        if verdicts[key]:
            early.append(last)
        elif moment == latest and len(own) > RECENT_BARS and not table.facts["intraday"]:
            rest.append(own)

    why = 'as data.last_bar is "drop"' if data.last_bar else "as it was saved before it had ended"
    rows.flag("unfinished-bar", early, f"the last bar is left out of a backtest, {why}.", stops=False)
    if early:
        rows.kept[early] = False
        rows.notes.append(
            f"The last bar of {some([*map(rows.symbol, early)])}, {rows.when(early[0])}, is left out, {why}."
        )
    if rest:
        # All symbols together, as one alone is often quiet.
        *before, volume = rows["volume"][np.array(rest)].sum(axis=0)
        if 0 < volume < min(*before, THIN * np.median(before)):
            problem = (
                f"the last bar, {rows.when(rest[0][-1])}, has {volume / np.median(before):.0%} of the usual volume. "
                'If it was saved before its close, set data.last_bar = "drop".'
            )
            rows.flag("unfinished-bar", [own[-1] for own in rest], problem, stops=False)
            rows.notes.append(f"T{problem[1:]}")


def saved_early(rows: Rows, bars: Positions) -> bool:
    table, market = rows.table_of(bars[-1]), rows.instruments[rows.codes[bars[-1]]].market
    saved = table.facts.get("saved") or datetime.now(UTC)  # a DataFrame may be fresh from a vendor
    zone, moments = ZoneInfo(SESSIONS[market].zone), rows.moments[bars]
    clock: datetime = (saved.astimezone(zone) if saved.tzinfo else saved).replace(tzinfo=None)
    last: datetime = moments[-1].item()
    if table.facts["intraday"]:
        # It may be stamped at its start, but nothing trades after the close.
        length = np.diff(moments).min().item() if len(moments) > 1 else timedelta(0)
        return market != "plain" and last - length <= clock < min(last + length, closes_at(last, market))
    days = moments.astype("datetime64[D]")
    if is_sparse(days):
        # It may be dated by any day of its week or month.
        period = pd.Period(
            last + timedelta(days=last.weekday() == 6), "W" if np.median(np.diff(days).astype(int)) < 20 else "M"
        )
        rest = pd.bdate_range(last, period.end_time).to_numpy("datetime64[D]")
        last = rest[~calendar.closed(market, rest)].max(initial=days[-1]).astype("datetime64[s]").item()
    # With no market, the day may have begun a day before it has everywhere.
    return bool(moments[-1].item() - timedelta(days=market == "plain") <= clock < closes_at(last, market))


def closes_at(moment: datetime, market: Market) -> datetime:
    return known_at(moment.date(), market).replace(tzinfo=None)
