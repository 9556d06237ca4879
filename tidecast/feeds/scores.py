"""Forecasts made elsewhere: a table of date, symbol and score."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_moments
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.market.symbols import Market

HEADINGS = {"score": ["score", "forecast", "prediction", "signal", "weight"]}


def load_scores(source: Any, panel: Panel) -> tuple[Floats, list[str]]:
    """The scores by the panel's dates and symbols, and notes on any that did not fit there."""

    def read(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
        moments = read_moments(table, symbols, market, panel.intraday)
        if panel.intraday and (moments == moments.astype("datetime64[D]")).all():
            moments += np.timedelta64(86_399, "s")  # a score with only a date is known when that day ends
        return pd.DataFrame({"date": moments, "score": table.numbers("score")}, table.rows.index)

    rows, tables = read_tables(source, HEADINGS, ["score"], panel.market, read, only=panel.symbols)
    rows = without_repeats(rows.dropna(), tables, "Keep one score for each symbol and bar.")

    dates = rows["date"].to_numpy(panel.dates.dtype)
    # A score dated on a holiday is traded at the next open, like one from the bar before.
    rows = rows.assign(
        day=np.searchsorted(panel.dates, dates, side="right") - 1,
        column=pd.Index(panel.symbols).get_indexer(rows["symbol"]),
    )[(dates >= panel.dates[0]) & (dates.astype("datetime64[D]") <= panel.days[-1])]
    strangers = rows["symbol"][rows["column"] < 0].unique()
    rows = rows[rows["column"] >= 0].sort_values("date").drop_duplicates(["day", "column"], keep="last")
    if rows.empty:
        raise TidecastError(
            f"{tables[0].name} has no score for the bars' symbols (such as {panel.symbols[0]}) between "
            f"{panel.dates[0]} and {panel.dates[-1]}. It needs the columns date, symbol and score."
        )
    grid = np.full(panel.close.shape, np.nan)
    grid[rows["day"], rows["column"]] = rows["score"]

    notes = []
    if len(strangers):
        notes.append(f"Scored symbols without bars, left out: {len(strangers)}, such as {min(strangers)}.")
    if moved := int((panel.days[rows["day"]] != rows["date"].dt.normalize()).sum()):
        notes.append(f"Scores dated on days without a bar, traded at the next open: {moved}.")
    return grid, notes
