"""Bars that cannot be right. Each stops a backtest."""

import numpy as np
import pandas as pd

from tidecast.feeds.keys import told_twice
from tidecast.feeds.rows import Positions, Rows
from tidecast.market.rules import Mask

RANGE_SLACK = 0.01  # real bars stray outside their own high and low by a tick or so
RATIO_CURE = (
    "Export raw prices (不复权) or ratio-adjusted ones, not prices adjusted by subtraction; or use data.source."
)


def clear_placeholders(rows: Rows) -> None:
    """Vendors write 0 for a price that they lack, and for the close of a day without trade."""
    for column in {"open", "high", "low", "pre_close", "close"} & set(rows.figures):
        if column in rows.not_positive:
            zero = rows[column] == 0
            zero &= rows.suspended | (rows["volume"] == 0) | is_blank(rows) if column == "close" else True
            rows.figures[column] = np.where(zero, np.nan, rows[column])
    if (missing := np.isnan(rows["close"])).any():
        missing &= ~rows.suspended & (rows["volume"] != 0)
        rows.flag(
            "impossible-bar", missing & (rows["open"] > 0), "the close is missing. Fill it in, or delete the row."
        )
        rows.kept &= ~missing  # a date with no figures at all is padding, often for a holiday


def is_blank(rows: Rows) -> Mask:
    """Nothing but zeros, in a file that has more than closes."""
    return np.asarray(("open" in rows.figures) & ~(rows["open"] > 0) & ~(rows["high"] > 0) & ~(rows["volume"] > 0))


def check_prices(rows: Rows) -> None:
    for column in rows.not_positive:
        bad = np.flatnonzero(rows[column] <= 0)

        def wording(row: int, column: str = column) -> str:
            return f"{column} is {rows[column][row]:g}, which cannot be traded. {RATIO_CURE}"

        rows.flag("non-positive-price", bad[~np.isnan(rows["close"][bad])], wording)
    high, low = rows["high"], rows["low"]
    rows.flag("impossible-bar", high < low, "the high is below the low. Correct the row, or the header.")
    for column in ("close", "open"):
        outside = np.flatnonzero((rows[column] > high) | (rows[column] < low))
        price = rows[column][outside]
        outside = outside[(price > high[outside] * (1 + RANGE_SLACK)) | (price < low[outside] * (1 - RANGE_SLACK))]
        if column == "open" and len(outside):
            # Old data copies the last close into the open. The panel deals with that.
            last_close = np.full(len(high), np.nan)
            last_close[rows.order[1:]] = rows["close"][rows.order[:-1]]
            outside = outside[rows["open"][outside] != last_close[outside]]
        cure = "Correct it, or adjust all four prices alike."
        rows.flag("impossible-bar", outside, f"the {column} is outside the day's range. {cure}")
    rows.flag("impossible-bar", rows["volume"] < 0, "the volume is negative. Correct it, or leave the cell empty.")


def drop_repeats(rows: Rows) -> None:
    """Leaves out copies of a row, and flags those that disagree."""
    if rows.sorted_by:
        return
    order = rows.order if rows.kept.all() else rows.order[rows.kept[rows.order]]
    moments = rows.moments.view(np.int64)[order]
    again = np.flatnonzero(moments[1:] == moments[:-1])
    again = again[rows.codes[order[again]] == rows.codes[order[again + 1]]]
    earlier, later = order[again], order[again + 1]
    differ = np.zeros(len(again), bool)
    for figures in rows.figures.values():
        differ |= ~np.isclose(figures[earlier], figures[later], rtol=1e-9, atol=0, equal_nan=True)
    twins = pd.Series(earlier[differ], later[differ])
    cure = "Keep one row for each symbol and time, or add a symbol column."
    rows.flag(
        "conflicting-duplicate",
        later[differ],
        lambda row: told_twice([rows.symbol(row), rows.when(row)], rows.place(twins[row]), cure),
    )
    rows.kept[later] = False


def check_guessed_columns(rows: Rows, bars: list[Positions]) -> None:
    """With open and close swapped, every order would fill at a price already seen."""
    for own in bars:
        if len(own) >= 10 and "open" in rows.figures and rows.table_of(own[0]).header.guessed:
            opens, closes = rows["open"][own], rows["close"][own]
            if np.abs(closes[1:] - opens[:-1]).sum() < 0.7 * np.abs(opens[1:] - closes[:-1]).sum():
                problem = "there is no header, and the close seems to stand before the open."
                rows.flag("unknown-columns", own[:1], f"{problem} Add a header, or set data.headings.")
