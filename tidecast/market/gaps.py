"""Figures carried over the bars that lack them."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.market.rules import Floats


@compiled()
def fill_gaps(values: Floats) -> None:
    """In place, by (bar, symbol)."""
    for bar in range(1, len(values)):
        before, row = values[bar - 1], values[bar]
        for column in range(len(row)):
            row[column] = before[column] if np.isnan(row[column]) else row[column]
