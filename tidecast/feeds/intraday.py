"""Bars shorter than a day: one length throughout, and within the exchange's hours."""

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.table import Table
from tidecast.market import calendar
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Market


def all_intraday(rows: pd.DataFrame, tables: list[Table]) -> bool:
    """Beside shorter bars, a longer one would be known before it had ended."""
    if not rows["timed"].any():
        return False
    lengths = {
        f"{np.diff(np.unique(part['date'])).min() / np.timedelta64(1, 'm'):g} minutes" if timed else "a day": number
        for (number, timed), part in rows.groupby([rows.index.get_level_values(0), "timed"])
    }
    if len(lengths) > 1:
        first, second, *_ = (f"{tables[number].name} has bars of {length}" for length, number in lengths.items())
        raise TidecastError(f"{first}, and {second}. Give bars of one length.")
    return True


def within_hours(rows: pd.DataFrame, market: Market, tables: list[Table]) -> tuple[pd.DataFrame, list[str]]:
    """Nothing fills over lunch or in extended hours, so those bars are left out."""
    moments = rows["date"].to_numpy("datetime64[s]")
    outside = calendar.off_hours(market, moments)
    if not outside.any():
        return rows, []
    hours = calendar.schedule(market).reindex(moments[~outside].astype("datetime64[D]"))
    if not (moments[~outside] <= hours["open"] + pd.Timedelta(hours=1)).any():
        number, line = rows.index[np.argmax(outside)]
        tables[number].fail_at(
            line,
            f"the exchange is closed at {moments[outside][0]}, and no bar is near its open. Write times on its "
            f"clock ({SESSIONS[market].zone}), or with their zone, as in 2024-03-04T01:35:00Z.",
        )
    return rows[~outside], [
        f"Bars outside the exchange's hours, left out: {outside.sum():,}, such as {moments[outside][0]}."
    ]
