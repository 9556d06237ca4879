"""Who was in the index, and when."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.header import Headings
from tidecast.feeds.keys import read_tables
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_days
from tidecast.market.panel import Panel
from tidecast.market.rules import Mask
from tidecast.market.symbols import Market

HEADINGS: Headings = {
    "symbol": ["concode", "成分券代码", "symbol", "ticker", "tscode", "code", "instrument", "股票代码", "证券代码"],
    "change": ["action", "change", "type", "operation", "event", "变动方式", "调整类型"],
    "start": ["start", "startdate", "from", "indate", "added", "纳入日期"],
    "end": ["end", "enddate", "to", "until", "outdate", "removed", "剔除日期"],
}


def load_members(source: Any, panel: Panel) -> tuple[Mask, list[str]]:
    """By the panel's bars and symbols, and notes on any member that has no bars."""
    rows, tables = read_tables(source, HEADINGS, ["start", "date"], panel.market, read_spans, key="symbol")
    # A row with a date is part of a whole list, which holds until the next one.
    lists = np.unique(rows["date"].dropna().to_numpy("datetime64[D]"))
    dates = rows["date"].to_numpy("datetime64[D]")
    next_list = np.append(lists, np.datetime64("NaT", "D"))[np.searchsorted(lists, dates, side="right")]
    starts = np.where(np.isnat(dates), rows["start"].to_numpy("datetime64[D]"), dates)
    ends = np.where(np.isnat(dates), rows["end"].to_numpy("datetime64[D]"), next_list - 1)

    firsts = np.where(np.isnat(starts), 0, np.searchsorted(panel.days, starts))
    stops = np.searchsorted(panel.days, ends, side="right")  # NaT sorts last
    columns = pd.Index(panel.symbols).get_indexer(rows["symbol"])
    changes = np.zeros((len(panel.days) + 1, len(panel.symbols)), np.int32)
    for bars, step in ((firsts, 1), (stops, -1)):
        np.add.at(changes, (bars[columns >= 0], columns[columns >= 0]), step)
    members = np.cumsum(changes[:-1], axis=0) > 0
    if not (members & panel.traded).any():
        raise TidecastError(
            f"{tables[0].name} has none of the bars' symbols (such as {panel.symbols[0]}) as a member between "
            f"{panel.days[0]} and {panel.days[-1]}. It needs the columns symbol, start and end."
        )
    absent = rows["symbol"][(columns < 0) & (stops > firsts)].unique()
    note = (
        f"Members without bars: {len(absent)}, such as {min(absent, default='')}. If they failed, the result flatters."
    )
    return members, [note] if len(absent) else []


def read_spans(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
    start, end = read_days(table, "start"), read_days(table, "end")
    table.refuse({"the end is before the start. Correct one of them.": end < start})
    if "start" in table.rows:
        return pd.DataFrame({"start": start, "end": end, "date": pd.NaT}, table.rows.index)
    if "end" in table.rows:
        raise TidecastError(f"{table.name} has an end column but no start. Name the first date of each span start.")
    dates = read_days(table, "date")
    changes = table.text("change").str.contains(r"(?i)^(?:add|rem|del|drop|in$|out$)|纳入|剔除|调入|调出")
    table.refuse(
        {
            "the date is missing. Give each row one.": np.isnat(dates),
            "this is a log of changes. Give spans as symbol, start, end; or on each date the whole list.": changes,
        }
    )
    return pd.DataFrame({"start": start, "end": end, "date": dates}, table.rows.index)
