"""Bars that may be right, and are worth a look: gaps, jumps with no ex-date, days when the exchange was closed."""

from itertools import compress
from typing import Any

import numpy as np

from tidecast.feeds.basis import Basis
from tidecast.feeds.rows import Positions, Rows
from tidecast.market import calendar
from tidecast.market.panel import SUSPECT_JUMP, is_sparse
from tidecast.market.rules import BOARDS, Dates, Floats, Rulebook
from tidecast.market.symbols import Market

LIMIT_SLACK = 0.02  # for ticks on a low price
LEAST_JUMP = 0.1 + LIMIT_SLACK
FREE_BARS = 5  # of a new listing


def check_calendar(rows: Rows, present: list[Positions]) -> None:
    """Flags the row after each gap."""
    missing: dict[int, int] = {}
    strays: list[int] = []
    intraday, shown = rows.tables[0].facts["intraday"], None
    for own, instrument in zip(present, rows.instruments, strict=True):
        if len(own) < 2:
            continue
        moments = rows.moments[own]
        if shown is None or shown[0] != instrument.market or not np.array_equal(moments, shown[1]):
            market = "plain" if instrument.simulated else instrument.market
            shown = instrument.market, moments, *bars_missing(moments, market, intraday)
        after = np.flatnonzero(shown[2] > 0)
        missing.update(zip(own[after + 1].tolist(), shown[2][after].tolist(), strict=True))
        strays += own[shown[3]].tolist()
    rows.flag(
        "gap",
        list(missing),
        lambda row: f"bars missing before {rows.when(row)}: {missing[row]:,}. They count as a suspension.",
        stops=False,
    )
    rows.flag("closed-day", strays, lambda row: f"the exchange was closed on {rows.when(row)[:10]}.", stops=False)


def bars_missing(moments: Dates, market: Market, intraday: bool) -> tuple[Positions, Positions]:
    """How many there are after each bar, and the bars that fall on closed days."""
    seconds = moments.view(np.int64)
    days = (seconds // 86_400).view("datetime64[D]")
    if not intraday and is_sparse(days):
        steps = np.diff(days).astype(float)
        missing = np.rint(steps / np.median(steps)).astype(np.intp) - 1
        return np.where(steps > 20, missing, 0), np.zeros(0, np.intp)  # a holiday can take a whole week
    sessions = calendar.sessions(market)
    if len(sessions):
        turns, closed = np.searchsorted(sessions, days), calendar.closed(market, days)
        passed = turns[1:] - np.searchsorted(sessions, days[:-1], side="right")
    else:
        passed, closed = np.busday_count(days[:-1] + 1, days[1:]), np.zeros(len(days), bool)
        passed[passed <= 2] = 0  # holidays, for all we know
    if intraday:
        # The times that most days have.
        clocks, counts = np.unique(seconds % 86_400, return_counts=True)
        usual = clocks[counts > counts.max() / 2]
        before, after = (np.searchsorted(usual, seconds % 86_400, side) for side in ("left", "right"))
        passed = (np.maximum(passed, 0) + (days[1:] != days[:-1])) * len(usual) + before[1:] - after[:-1]
    return passed, np.flatnonzero(closed)


@np.errstate(all="ignore")
def check_jumps(rows: Rows, bars: list[Positions], bases: list[Basis]) -> None:
    """Past the daily limit, or where there is none, as large as a split."""
    moves: dict[int, float] = {}
    rules = Rulebook()
    calm = is_calm(rows["close"].reshape(-1, len(bars))) if rows.is_grid else np.zeros(len(bars), bool)
    for own, instrument, basis in compress(zip(bars, rows.instruments, bases, strict=True), ~calm):
        if is_calm(close := rows["close"].take(own)):
            continue
        steps = close[1:] / close[:-1]
        large = np.flatnonzero((np.abs(steps - 1) > LEAST_JUMP) & (close[:-1] > 0) & (close[1:] > 0))
        before, after = own[large], own[large + 1]
        steps = steps[large] * (1 if basis.adjusted else ex_ratio(rows, before, after))
        suspect = np.abs(np.log(steps)) > np.log(SUSPECT_JUMP)
        if len(large) and instrument.market == "cn" and instrument.board in BOARDS and basis.inflation < 1.1:
            days = rows.moments[after].astype("datetime64[D]")
            limit = 0.2 if instrument.board == "etf" else rules.by_day("limit", instrument, days)
            next_day = np.busday_count(rows.moments[before].astype("datetime64[D]"), days) <= 1
            daily = not is_sparse(rows.moments[own[:60]].astype("datetime64[D]"))
            suspect |= (limit > 0) & (np.abs(steps - 1) > limit + LIMIT_SLACK) & next_day & daily & (large >= FREE_BARS)
        moves.update(zip(after[suspect].tolist(), steps[suspect].tolist(), strict=True))
    cure = "Check the price, or add pre_close, adj_factor or data.actions."
    rows.flag(
        "jump",
        list(moves),
        lambda row: f"the close moves {moves[row] - 1:+.0%} on {rows.when(row)}, with no ex-date. {cure}",
        stops=False,
    )


def is_calm(closes: Floats) -> Any:
    """For each column, whether no move is large enough for a closer look."""
    steps = closes[1:] / closes[:-1]
    return (steps.max(axis=0, initial=1) <= 1 + LEAST_JUMP) & (steps.min(axis=0, initial=1) >= 1 - LEAST_JUMP)


def ex_ratio(rows: Rows, before: Positions, after: Positions) -> Floats:
    """By the first column that tells it."""
    close, ratio = rows["close"], np.ones(len(after))
    for told in (
        rows["adj_close"][after] / close[after] / (rows["adj_close"][before] / close[before]),
        close[before] / rows["pre_close"][after],
        rows["adj_factor"][after] / rows["adj_factor"][before],
    ):
        ratio = np.where(np.isnan(told), ratio, told)
    return ratio
