"""Which opens are prices that anyone traded at. Each is judged by what is known at that open."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.panel import ENOUGH_BARS, RECENT_BARS
from tidecast.market.rules import Floats, Mask

RING = 64  # over RECENT_BARS, and quick to divide by
# Of a symbol. A word such as `copies` has a bit for each of its latest bars, and `copied` counts the recent ones.
COUNTS = ["trades", "ranges", "copies", "copied", "stills", "still", "stales", "stale"]
TALLY = np.dtype([*((name, np.int64) for name in COUNTS), ("last", float), ("move", float), ("lead", float)], True)


@compiled(inline="always")
def noted(bits: int, count: int, happened: bool) -> tuple[int, int]:
    if not (bits or happened):
        return 0, 0
    return (bits << 1 | happened) & (2**RECENT_BARS - 1), count + happened - (bits >> RECENT_BARS - 1)


@compiled()
def judge_opens(opens: Floats, highs: Floats, lows: Floats, closes: Floats, least_gaps: Floats) -> tuple[Mask, ...]:
    """Where the open is false; where it is that, or tied to the last close; and where a bar hides its gap or range."""
    shape, tallies = closes.shape, np.zeros(closes.shape[1], TALLY)
    false, stale, blind = np.empty(shape, np.bool_), np.empty(shape, np.bool_), np.empty(shape, np.bool_)
    leads = np.zeros((RING, shape[1]))  # after each recent trade: by how much all gaps exceed the least for the moves
    for bar in range(len(closes)):
        for column in range(shape[1]):
            opened, high, low, close = opens[bar, column], highs[bar, column], lows[bar, column], closes[bar, column]
            is_false, is_tied, own = False, False, tallies[column]
            if high > low:
                own.ranges += 1
                own.copies, own.copied = noted(own.copies, own.copied, opened == close)
                is_false = opened == close and own.copied >= max(0.9 * min(own.ranges, RECENT_BARS), ENOUGH_BARS)
            if not np.isnan(close):
                is_false |= np.isnan(opened) | (opened > high) | (opened < low)
                count = own.trades
                if count:
                    first, seen = close if np.isnan(opened) else opened, min(count, RECENT_BARS)
                    # A cheap stock opens unchanged on up to three days in four, and still gaps when there is news.
                    own.stills, own.still = noted(own.stills, own.still, first == own.last)
                    is_tied = first == own.last and own.still >= 0.9 * seen
                    own.lead += abs(first - own.last) / own.last - least_gaps[column] * own.move
                    leads[count % RING, column] = own.lead
                    is_tied |= (own.lead < leads[(count - RECENT_BARS) % RING, column]) & (seen >= ENOUGH_BARS)
                    own.move = abs(close - own.last) / own.last
                own.trades, own.last = count + 1, close
            false[bar, column], stale[bar, column] = is_false, is_false | is_tied
            own.stales, own.stale = noted(own.stales, own.stale, is_false | is_tied)
            blind[bar, column] = is_false | (is_tied & (own.stale >= ENOUGH_BARS)) | np.isnan(high) | np.isnan(low)
    return false, stale, blind
