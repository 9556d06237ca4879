"""Forecasts made elsewhere: a table of date, symbol and score."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.keys import read_dates, read_symbols, without_repeats
from tidecast.feeds.sources import expand
from tidecast.feeds.table import read_table
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats

HEADINGS = {"score": ["score", "forecast", "prediction", "signal", "weight"]}


def load_scores(source: Any, panel: Panel) -> tuple[Floats, list[str]]:
    """The scores by the panel's dates and symbols, and notes on any that did not fit there."""
    tables, frames = [], []
    for part, default_symbol in expand(source):
        table = read_table(part, HEADINGS, needed="score")
        only_symbol = panel.symbols[0] if len(panel.symbols) == 1 else default_symbol
        symbols, _ = read_symbols(table, panel.market, only_symbol)
        scores = {"date": read_dates(table), "symbol": symbols, "score": table.numbers("score")}
        tables.append(table)
        frames.append(pd.DataFrame(scores, table.rows.index))
    rows = without_repeats(pd.concat(frames, keys=range(len(frames))).dropna(), tables)

    dates = rows["date"].to_numpy("datetime64[D]")
    # A score dated on a holiday is traded at the next open, like one from the bar before.
    rows = rows.assign(
        day=np.searchsorted(panel.dates, dates, side="right") - 1,
        column=pd.Index(panel.symbols).get_indexer(rows["symbol"]),
    )[(dates >= panel.dates[0]) & (dates <= panel.dates[-1])]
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
    if moved := int((panel.dates[rows["day"]] != rows["date"]).sum()):
        notes.append(f"Scores dated on days without a bar, traded at the next open: {moved}.")
    return grid, notes
