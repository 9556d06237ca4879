"""Forecasts made elsewhere: a table of date, symbol and score."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.cells import giving_back
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.table import Table
from tidecast.feeds.times import factorize, read_moments
from tidecast.market.moments import DAY, distinct_moments, in_unit, latest_bars
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.market.symbols import Market

HEADINGS = {"score": ["score", "forecast", "prediction", "signal", "weight"]}


@giving_back()
def load_scores(source: Any, panel: Panel) -> tuple[Floats, list[str]]:
    """The scores by the panel's dates and symbols, and notes on any that did not fit there."""

    def read(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
        moments = in_unit(read_moments(table, market, panel.intraday), "s")
        if panel.intraday and not (moments.view(np.int64) % DAY).any():
            moments = moments + np.timedelta64(DAY - 1, "s")  # a score with only a date is known when that day ends
        return pd.DataFrame({"date": moments, "score": table.numbers("score")}, table.rows.index, copy=False)

    rows, tables = read_tables(source, HEADINGS, ["score"], panel.market, read, only=panel.symbols, sparse=True)
    rows = rows[rows["score"].notna()] if rows["score"].hasnans else rows
    (turns, moments), (codes, symbols) = distinct_moments(rows["date"].to_numpy()), factorize(rows["symbol"])
    # A score dated on a holiday is traded at the next open, like one from the bar before.
    bars, columns = latest_bars(in_unit(panel.dates, "s"), moments), pd.Index(panel.symbols).get_indexer(symbols)
    days, trading_days = in_unit(moments, "D").view(np.int64), panel.days.view(np.int64)
    in_time, scores, notes = (bars >= 0) & (days <= trading_days[-1]), rows["score"].to_numpy(), []
    if not (in_time.all() and (columns >= 0).all()):
        timely, known = in_time[turns], (columns >= 0)[codes]
        if len(strangers := symbols[np.unique(codes[timely & ~known])]):
            notes.append(f"Scored symbols without bars, left out: {len(strangers)}, such as {min(strangers)}.")
        turns, codes, scores = (part[timely & known] for part in (turns, codes, scores))
    if not len(scores):
        raise TidecastError(
            f"{tables[0].name} has no score for the bars' symbols (such as {panel.symbols[0]}) between "
            f"{panel.dates[0]} and {panel.dates[-1]}. It needs the columns date, symbol and score."
        )

    grid, cells = np.full(panel.close.shape, np.nan), bars[turns]
    cells *= len(panel.symbols)
    cells += columns.take(codes)
    grid.ravel()[cells] = scores
    if np.count_nonzero(grid == grid) < len(scores):
        without_repeats(rows, tables, "Keep one score for each symbol and bar.")
        latest = np.argsort(moments[turns], kind="stable")[::-1]
        latest = latest[np.unique(cells[latest], return_index=True)[1]]
        grid.ravel()[cells[latest]], turns = scores[latest], turns[latest]
    if moved := np.count_nonzero((trading_days[bars] != days)[turns]):
        notes.append(f"Scores dated on days without a bar, traded at the next open: {moved}.")
    return grid, notes
