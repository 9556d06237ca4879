"""Passes along the bars of many symbols, which lie end to end. `starts` has each one's first row, and then the end.

Each window is summed afresh. A running sum would be faster, but its last bits would hang on all the bars before.
"""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Floats
from tidecast.models.contract import Rows


@compiled()
def over_window(values: Floats, starts: Rows, length: int, highest: bool) -> Floats:
    """The sum, or the highest, of each value and those before it: `length` in all, or as many as there are."""
    found = values.copy()
    for symbol in range(len(starts) - 1):
        first, stop = starts[symbol], starts[symbol + 1]
        for back in range(1, min(length, stop - first)):
            later, earlier = found[first + back : stop], values[first : stop - back]
            if highest:
                for i in range(len(later)):
                    later[i] = earlier[i] if earlier[i] > later[i] else later[i]
            else:
                for i in range(len(later)):
                    later[i] += earlier[i]
    return found


@compiled()
def fill_gaps(table: Floats, starts: Rows) -> Rows:
    """In place, with a column's last value, or else 0. Returns each row's age, from the first that lacks nothing.

    Rows before that are all -1, since how long they have to wait is not yet known.
    """
    ages = np.empty(len(table), np.int64)
    for symbol in range(len(starts) - 1):
        first, stop = starts[symbol], starts[symbol + 1]
        whole = first
        for column in range(table.shape[1]):
            last, seen = 0.0, False
            for row in range(first, stop):
                if np.isfinite(table[row, column]):
                    last, seen = table[row, column], True
                else:
                    table[row, column] = last
                    whole = whole if seen else max(whole, row + 1)
        ages[first:stop] = np.maximum(np.arange(first - whole, stop - whole), -1)
    return ages
