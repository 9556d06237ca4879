"""A panel and its headlines, told as messages."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from tidecast.feeds.streams.messages import Action, Bars, Close, Headline
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats


def time_of(panel: Panel, bar: int) -> datetime:
    time: datetime = panel.dates[bar].astype("datetime64[s]").item()
    return time


def tell_bar(panel: Panel, bar: int, replayed: bool = False, rescaled: Floats | float = 1) -> tuple[Bars, Close]:
    """`rescaled` is by how much the source has divided each symbol's earlier prices since the listener heard them."""
    ratios = rescaled * np.nan_to_num(panel.factor[bar] / panel.factor[max(bar - 1, 0)], nan=1)
    figures = {name: getattr(panel, name)[bar] for name in ("open", "high", "low", "close", "volume", "factor")}
    figures |= {"pre_close": panel.reference[bar], "ex_ratio": ratios}
    actions = {
        column: Action(shares=shares, cash=cash, taxable=taxable, paid=paid)
        for _, column, shares, cash, taxable, paid in panel.declared[panel.declared["bar"] == bar].tolist()
    }
    flags = np.array([panel.traded[bar], panel.has_row[bar], panel.is_st[bar], panel.members[bar]]).T.tolist()

    def known(grids: dict[str, Floats]) -> list[dict[str, Any]]:
        rows = np.array(list(grids.values())).reshape(len(grids), len(flags)).T.tolist()
        return [{name: value for name, value in zip(grids, row, strict=True) if value == value} for row in rows]

    extras = known({name: grid[bar] for name, grid in panel.extras.items()})
    bars = [
        own
        | {"symbol": symbol, "suspended": has_row and not traded, "absent": not has_row, "is_st": is_st}
        | {"member": member, "action": actions.get(column), "columns": extras[column] or None}
        for column, (symbol, own, (traded, has_row, is_st, member)) in enumerate(
            zip(panel.symbols, known(figures), flags, strict=True)
        )
        if has_row or not member or column in actions
    ]
    time, previous = time_of(panel, bar), time_of(panel, bar - 1) if bar else None
    whole = Bars.model_validate({"time": time, "bars": bars})
    return whole, Close(time=time, count=len(bars), previous=previous, replayed=replayed)


def tell_rescaled(panel: Panel, bar: int, rescaled: Floats) -> tuple[Bars, Close]:
    """A symbol's prices show their new scale on its next trade, which strikes it from `rescaled`."""
    messages = tell_bar(panel, bar, rescaled=np.where(panel.traded[bar], rescaled, 1))
    rescaled[panel.traded[bar]] = 1
    return messages


def tell_headlines(table: pd.DataFrame) -> list[Headline]:
    rows = table[["text", "known_at", "published", "symbol", "score"]].itertuples(index=False)
    return [
        Headline(
            text=text, known_at=known_at, published=published, symbol=symbol, score=None if pd.isna(score) else score
        )
        for text, known_at, published, symbol, score in rows
    ]
