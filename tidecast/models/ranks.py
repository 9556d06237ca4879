"""Each number's standing among those of its day, which is all that choosing between symbols needs."""

from itertools import pairwise

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Mask
from tidecast.models.contract import Features, Rows

OWN_BARS = 60  # a symbol that is alone on a day is ranked among this many of its own
SPREAD = 12**-0.5  # the deviation of ranks


def by_day(days: Rows) -> list[Rows]:
    """The rows of each day, from the first of all."""
    order, bounds = np.argsort(days, kind="stable"), [0, *np.cumsum(np.bincount(days))]
    return [order[first:stop] for first, stop in pairwise(bounds)]


def rank_in_place(table: Features, days: Rows, ages: Rows, peers: Mask) -> None:
    """Each number becomes the share of its day's `peers` below it, with ties as half, less a half.

    Rows are by symbol and then by date. A row that is no peer is placed among those that are, and moves none of them.
    """
    # The latest day goes first, so that a lone row's past is still as it was.
    for rows in reversed(by_day(days)):
        if np.count_nonzero(counted := peers[rows]) > 1:
            block = np.ascontiguousarray(table[rows].T)
            place(block, np.argsort(block), counted)
            table[rows] = block.T
        else:
            place_in_past(table, rows, ages)


@compiled()
def place(block: Features, orders: Rows, counted: Mask) -> None:
    """`block` is (feature, symbol)."""
    count, size = counted.sum(), len(counted)
    for feature in range(len(block)):
        values, order, first, below = block[feature], orders[feature], 0, 0
        while first < size:
            stop, tied = first + 1, int(counted[order[first]])
            while stop < size and values[order[stop]] == values[order[first]]:
                stop, tied = stop + 1, tied + counted[order[stop]]
            for i in range(first, stop):
                values[order[i]] = (2 * below + tied - count) / (2 * count)
            first, below = stop, below + tied


@compiled()
def place_in_past(table: Features, rows: Rows, ages: Rows) -> None:
    for row in rows:
        for column in range(table.shape[1]):
            lead, count = 0, 1
            for earlier in table[row - min(max(ages[row], 0), OWN_BARS - 1) : row, column]:
                lead += int(table[row, column] > earlier) - int(table[row, column] < earlier)
                count += not np.isnan(earlier)
            table[row, column] = lead / (2 * count)
