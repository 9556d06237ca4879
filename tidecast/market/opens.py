"""Which opens are prices that anyone traded at. Each is judged by what is known at that open."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.panel import ENOUGH_BARS, RECENT_BARS
from tidecast.market.rules import Floats, Mask

GAP, MOVE, UNCHANGED, COPIED, STALE = range(5)
RING = 64  # over RECENT_BARS, and quick to divide by


@compiled()
def recent(totals: Floats, count: int, column: int, tally: int, value: float) -> float:
    """Makes entry number `count`, and sums the latest."""
    total = totals[(count - 1) % RING, column, tally] + value
    totals[count % RING, column, tally] = total
    return float(total - totals[(count - RECENT_BARS) % RING, column, tally])


@compiled()
def judge_opens(opens: Floats, highs: Floats, lows: Floats, closes: Floats, least_gaps: Floats) -> tuple[Mask, ...]:
    """Where the open is false; where it is that, or tied to the last close; and where a bar hides its gap or range."""
    shape, symbols = closes.shape, closes.shape[1]
    false, stale, blind = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
    totals = np.zeros((RING, symbols, 5))  # of each tally, after each of its latest entries
    trades, ranges = np.zeros(symbols, np.int64), np.zeros(symbols, np.int64)
    last, move = np.zeros(symbols), np.zeros(symbols)
    for bar in range(len(closes)):
        for column in range(symbols):
            opened, high, low, close = opens[bar, column], highs[bar, column], lows[bar, column], closes[bar, column]
            is_false, is_tied, count = False, False, trades[column]
            if high > low:
                ranges[column] += 1
                copies = recent(totals, ranges[column], column, COPIED, opened == close)
                is_false = (opened == close) & (copies >= max(0.9 * min(ranges[column], RECENT_BARS), ENOUGH_BARS))
            if not np.isnan(close):
                is_false |= np.isnan(opened) | (opened > high) | (opened < low)
                if count:
                    first = close if np.isnan(opened) else opened
                    gap, seen = abs(first / last[column] - 1), min(count, RECENT_BARS)
                    # A cheap stock opens unchanged on up to three days in four, and still gaps when there is news.
                    is_tied = (recent(totals, count, column, UNCHANGED, gap == 0) >= 0.9 * seen) & (gap == 0)
                    gaps = recent(totals, count, column, GAP, gap)
                    moves = recent(totals, count, column, MOVE, move[column])
                    is_tied |= (gaps < least_gaps[column] * moves) & (seen >= ENOUGH_BARS)
                    move[column] = abs(close / last[column] - 1)
                trades[column], last[column] = count + 1, close
            false[bar, column], stale[bar, column] = is_false, is_false | is_tied
            for_long = recent(totals, bar, column, STALE, is_false | is_tied) >= ENOUGH_BARS
            blind[bar, column] = is_false | (is_tied & for_long) | np.isnan(high) | np.isnan(low)
    return false, stale, blind
