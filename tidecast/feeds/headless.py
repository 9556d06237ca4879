"""The columns of a file of bars that does not name them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.header import Form, Header
from tidecast.feeds.numerals import decimal_mark, parse_numbers, tidy
from tidecast.market.rules import Floats

DATE = re.compile(
    r"\W*(\d{1,4}[-/.年]\d\d?[-/.月]\d|(19|20)\d\d[01]\d[0-3]\d|[2-6]\d{4}(\.\d+)?$|1\d{9}(000)*$"
    r"|([A-Za-z]+,? )?[A-Za-z]{3,9}\.? \d\d?,? \d|\d\d?[- ][A-Za-z]{3,9}[- ]\d)"
)
CLOCK = re.compile(r"\d\d?:\d\d|0$|0\d{3,5}$")
USUAL = ["open", "high", "low", "close", "volume"]


def guess_header(place: str, rows: Sequence[Sequence[str]], form: Form) -> Header:
    """The usual order, if the first rows bear it out: symbol, date, time, open, high, low, close, volume."""
    first = rows[0]
    blank = [""] * len(first)
    if form.format.headings:
        return form.check(place, Header(blank, form.locate(blank)))
    date = next(column for column, cell in enumerate(first) if DATE.match(cell))
    # A time such as 935 would pass for a price, did it not stand before four that fit.
    for timed in [True] if CLOCK.match(first[date + 1]) else [False, True][: 1 + first[date + 1].isdigit()]:
        start = date + 1 + timed
        width = sum(map(bool, first[start:]))
        cells = pd.Series([cell for row in rows if len(row) == len(first) for cell in row[start : start + width]])
        text = tidy(cells)
        figures = parse_numbers(text, decimal_mark(text) == ",")[0].reshape(-1, max(width, 1))
        if names := name_figures(figures):
            symbol = {0: "symbol"} if date and first[0] not in ("", "0", "1") else {}
            columns = symbol | {date: "date"} | ({date + 1: "clock"} if timed else {})
            return Header(blank, columns | dict(enumerate(names, start)), guessed=True)
    raise TidecastError(
        f"{place}: there is no header, and the figures are not in the order open, high, low, close. Add a header, "
        "or number the columns, as in data.headings = { date = 1, close = 2 }."
    )


def name_figures(figures: Floats) -> list[str]:
    width = figures.shape[1]
    if width < 4:
        return ["close"] if width == 1 and len(figures) else []
    opens, highs, lows, closes = figures.T[:4]
    if np.mean((highs >= np.maximum(opens, closes)) & (lows <= np.minimum(opens, closes))) < 0.8:
        return []
    if width == 6 and (figures[:, 4] % 1 > 0).any() and (figures[:, 4] <= 1.001 * closes).all():
        return [*USUAL[:4], "adj_close", "volume"]
    if width == 6 and (figures[:, 5] > 0.5 * figures[:, 4] * closes).all():
        return [*USUAL, "amount"]
    return USUAL[:width]
