"""Forecasts made elsewhere: a table of date, symbol and score."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.table import Table
from tidecast.feeds.times import distinct_moments, factorize, read_moments
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.market.symbols import Market

HEADINGS = {"score": ["score", "forecast", "prediction", "signal", "weight"]}


def load_scores(source: Any, panel: Panel) -> tuple[Floats, list[str]]:
    """The scores by the panel's dates and symbols, and notes on any that did not fit there."""

    def read(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
        moments = read_moments(table, symbols, market, panel.intraday)
        moments = moments if panel.intraday else (moments.view(np.int64) * 86_400).view("datetime64[s]")
        if panel.intraday and not (moments.view(np.int64) % 86_400).any():
            moments += np.timedelta64(86_399, "s")  # a score with only a date is known when that day ends
        return pd.DataFrame({"date": moments, "score": table.numbers("score")}, table.rows.index)

    rows, tables = read_tables(source, HEADINGS, ["score"], panel.market, read, only=panel.symbols)
    rows = rows[rows["score"].notna()] if rows["score"].hasnans else rows
    (turns, moments), (codes, symbols) = distinct_moments(rows["date"].to_numpy()), factorize(rows["symbol"])
    dates, days = moments.astype(panel.dates.dtype), moments.astype("datetime64[D]")
    # A score dated on a holiday is traded at the next open, like one from the bar before.
    bars, columns = np.searchsorted(panel.dates, dates, side="right") - 1, pd.Index(panel.symbols).get_indexer(symbols)
    in_time = ((bars >= 0) & (days <= panel.days[-1]))[turns]
    fitting = np.flatnonzero(in_time & (columns >= 0)[codes])
    if not len(fitting):
        raise TidecastError(
            f"{tables[0].name} has no score for the bars' symbols (such as {panel.symbols[0]}) between "
            f"{panel.dates[0]} and {panel.dates[-1]}. It needs the columns date, symbol and score."
        )
    grid, cells = np.full(panel.close.shape, np.nan), (bars * len(panel.symbols))[turns] + columns[codes]
    grid.put(cells[fitting], rows["score"].to_numpy()[fitting])
    if np.count_nonzero(grid == grid) < len(fitting):
        without_repeats(rows, tables, "Keep one score for each symbol and bar.")
        latest = fitting[np.argsort(moments[turns[fitting]], kind="stable")[::-1]]
        fitting = latest[np.unique(cells[latest], return_index=True)[1]]
        grid.put(cells[fitting], rows["score"].to_numpy()[fitting])

    notes = []
    if len(strangers := symbols[np.unique(codes[in_time & (columns < 0)[codes]])]):
        notes.append(f"Scored symbols without bars, left out: {len(strangers)}, such as {min(strangers)}.")
    if moved := np.count_nonzero((panel.days[bars] != days)[turns[fitting]]):
        notes.append(f"Scores dated on days without a bar, traded at the next open: {moved}.")
    return grid, notes
