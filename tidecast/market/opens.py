"""Which opens are prices that anyone traded at. Each is judged by what is known at that open."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.panel import ENOUGH_BARS, RECENT_BARS
from tidecast.market.rules import Floats, Mask

RING = 64  # a power of two over RECENT_BARS
# Of a symbol. A word such as `copies` has a bit for each of its latest bars, and `copied` counts the recent ones.
COUNTS = ["trades", "ranges", "copies", "copied", "stills", "still", "stales", "stale"]
TALLY = np.dtype([*((name, np.int64) for name in COUNTS), ("last", float), ("move", float), ("lead", float)], True)


@compiled(inline="always")
def noted(bits: int, count: int, happened: bool) -> tuple[int, int]:
    return (bits << 1 | happened) & (2**RECENT_BARS - 1), count + happened - (bits >> RECENT_BARS - 1)


@compiled()
def judge_opens(opens: Floats, highs: Floats, lows: Floats, closes: Floats, least_gaps: Floats) -> tuple[Mask, ...]:
    """Where the open is false; where it is that, or tied to the last close; and where a bar hides its gap or range."""
    shape, tallies = closes.shape, np.zeros(closes.shape[1], TALLY)
    false, stale, blind = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_), np.zeros(shape, np.bool_)
    leads = np.zeros((RING, shape[1]))  # after each recent trade: by how much all gaps exceed the least for the moves
    for bar in range(len(closes)):
        for column in range(shape[1]):
            opened, high, low, close = opens[bar, column], highs[bar, column], lows[bar, column], closes[bar, column]
            is_false, is_tied, own = False, False, tallies[column]
            if high > low:
                own.ranges += 1
                if own.copies or opened == close:
                    own.copies, own.copied = noted(own.copies, own.copied, opened == close)
                    is_false = opened == close and own.copied >= max(0.9 * min(own.ranges, RECENT_BARS), ENOUGH_BARS)
            if not np.isnan(close):
                is_false |= np.isnan(opened) | (opened > high) | (opened < low)
                count, first, last = own.trades, close if np.isnan(opened) else opened, own.last
                if count:
                    if own.stills or first == last:
                        # A cheap stock opens unchanged on up to three days in four, and still gaps when there is news.
                        own.stills, own.still = noted(own.stills, own.still, first == last)
                        is_tied = first == last and own.still >= 0.9 * min(count, RECENT_BARS)
                    lead = own.lead + abs(first - last) / last - least_gaps[column] * own.move
                    is_tied |= (lead < leads[(count - RECENT_BARS) & (RING - 1), column]) & (count >= ENOUGH_BARS)
                    own.lead = leads[count & (RING - 1), column] = lead
                    own.move = abs(close - last) / last
                own.trades, own.last = count + 1, close
            if own.stales or is_false or is_tied:
                own.stales, own.stale = noted(own.stales, own.stale, is_false | is_tied)
                false[bar, column], stale[bar, column] = is_false, is_false | is_tied
            if is_false or (is_tied and own.stale >= ENOUGH_BARS) or np.isnan(high + low):
                blind[bar, column] = True
    return false, stale, blind
