"""The length of the bars: one throughout and, if shorter than a day, within the exchange's hours."""

import numpy as np

from tidecast.feeds.rows import Positions, Rows
from tidecast.market import calendar
from tidecast.market.moments import distinct_moments
from tidecast.market.rules import SESSIONS, Dates
from tidecast.market.symbols import Market

SAMPLE_BARS = 500
ENOUGH_BARS = 8


def length_of(moments: Dates, intraday: bool) -> str:
    """Of a symbol's or a table's first bars."""
    steps = np.diff(np.unique(moments[:SAMPLE_BARS]).view(np.int64))
    if intraday:
        return f"{steps.min() / 60:g} minutes" if len(steps) else "minutes"
    days = np.sort(steps)[len(steps) // 2] / 86_400 if len(steps) > 2 else 1
    return "a day" if days < 5 else "a week" if days < 20 else "a month" if days < 45 else f"{days:g} days"


def check_lengths(rows: Rows, bars: list[Positions]) -> None:
    """Beside shorter bars, a longer one would be known before it had ended."""
    samples: dict[int, list[Positions]] = {}
    starts = np.array(rows.starts)
    for own in filter(len, bars if len(rows.tables) > 1 else []):
        numbers = np.searchsorted(starts, own, side="right") - 1
        for number in np.unique(numbers).tolist():
            samples.setdefault(number, []).append(own[numbers == number][:SAMPLE_BARS])
    lengths: dict[str, int] = {}
    for number, parts in samples.items():
        moments, intraday = np.unique(rows.moments[np.concatenate(parts)]), rows.tables[number].facts["intraday"]
        # A stock that seldom trades is no weekly series.
        regular = len(moments) >= ENOUGH_BARS and np.diff(moments).min() > np.timedelta64(2, "D")
        if intraday or regular or length_of(moments, False) == "a day":
            lengths.setdefault(length_of(moments, intraday), int(parts[0][0]))
    if len(lengths) > 1:
        (length, row), (other, other_row), *_ = lengths.items()
        problem = f"these are bars of {other}, and {rows.table_of(row).name} has bars of {length}."
        rows.flag("mixed-lengths", [other_row], f"{problem} Give bars of one length.")


def within_hours(rows: Rows, market: Market) -> None:
    """Nothing fills over lunch or in extended hours, so those bars are left out."""
    if SESSIONS[market].calendar is None:
        return
    own = np.flatnonzero(rows.kept & np.array([i.market == market for i in rows.instruments])[rows.codes])
    codes, moments = distinct_moments(rows.moments[own])
    off = calendar.off_hours(market, moments)
    if not off.any():
        return
    outside, hours = own[off[codes]], calendar.schedule(market).reindex(moments[~off].astype("datetime64[D]"))
    first = rows.moments[outside[0]]
    if not (moments[~off] <= hours["open"] + np.timedelta64(1, "h")).any():
        rows.flag(
            "bad-date",
            outside[rows.sound[outside]][:1],
            f"the exchange is closed at {first}, and no bar is near its open. Write times on its clock "
            f"({SESSIONS[market].zone}) or with their zone, as in 2024-03-04T01:35:00Z, or set data.timezone.",
        )
        return
    rows.flag("off-hours", outside, "the exchange is closed at that time, so a backtest leaves it out.", stops=False)
    rows.kept[outside] = False
    rows.notes.append(f"Bars outside the exchange's hours, left out: {len(outside):,}, such as {first}.")
