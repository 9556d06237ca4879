"""Where an account and its backtest part: in what they did, and in what they were given."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tidecast.engine.statement import Statement
from tidecast.errors import some
from tidecast.market.blocks import EXTRA, Block, block_of, overlaid
from tidecast.market.headlines import MARKET_WIDE
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats

STAGES = ["event", "order", "fill", "balance", "forecast", "cancellation"]  # in the order that they come in a bar
TICKET = ["symbol", "side", "type", "quantity"]
MOST_CELLS = 100_000  # of bars compared at a time
BAR_FIELDS = {
    "factor": "adjustment factor",
    "reference": "reference price",
    "is_st": "ST flag",
    "has_row": "listing flag",
    "members": "index membership",
    "shares": "ex-date's shares",
    "cash": "dividend",
    "taxable": "taxable dividend",
    "paid": "dividend's pay day",
}


class Difference(NamedTuple):
    time: np.datetime64
    stage: int  # its place in STAGES
    text: str
    blame: str  # if the inputs turn out to be innocent


def spell(time: Any) -> str:
    return str(pd.Timestamp(time)).removesuffix(" 00:00:00")


def figure(value: Any) -> str:
    return "none" if pd.isna(value) else value if isinstance(value, str) else f"{value:,.12g}"


def unmatched(ours: pd.DataFrame, theirs: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """The rows that one side lacks, by date, with `ours` to say whose each is."""
    columns = ["date", *columns]
    left, right = (
        table[columns].assign(copy=table.groupby(columns, dropna=False).cumcount()) for table in (ours, theirs)
    )
    both = left.merge(right, "outer", indicator=True, sort=True)
    return both.assign(ours=both["_merge"] == "left_only")[both["_merge"] != "both"]


def in_tables(ours: Statement, theirs: Statement) -> Iterator[Difference]:
    """The first in each."""

    def tables(statement: Statement) -> Iterator[tuple[str, pd.DataFrame, list[str], str]]:
        orders, events = statement.orders, statement.events
        cancelled, fills = orders["status"] == "cancelled", statement.fills
        resting = fills["order"].isin(orders["order"][~orders["type"].isin(["market", "close"])])
        yield (
            "event",
            events[(events["shares"] != 0) | (events["cash"] != 0)],
            ["symbol", "event", "shares", "cash"],
            "fill",
        )
        yield "order", orders[~cancelled], TICKET, "strategy"
        yield "order", fills[resting], ["symbol", "side", "price"], "strategy"  # by the level that it chose
        yield "fill", fills, ["symbol", "side", "quantity", "price", "fees", "slippage"], "fill"
        yield "balance", statement.equity, ["cash", "equity"], "fill"
        yield "cancellation", orders[cancelled], TICKET, "strategy"

    for (stage, left, columns, blame), (_, right, _, _) in zip(tables(ours), tables(theirs), strict=True):
        if len(rows := unmatched(left, right, columns)):
            keys = [key for key in ("date", "symbol") if key in rows]
            rows = rows[(rows[keys] == rows[keys].iloc[0]).all(axis=1)]
            first, said = rows.iloc[0], [column for column in columns if column != "symbol"]
            sides = [described(rows[rows["ours"] == is_ours][said]) for is_ours in (True, False)]
            what = f"{stage} of {first['symbol']}" if "symbol" in rows else stage
            text = f"The {what} on {spell(first['date'])}: the account has {sides[0]}; the backtest has {sides[1]}."
            blame = "record" if "event" in rows and (rows["event"] == "correction").any() else blame
            yield Difference(first["date"].to_datetime64(), STAGES.index(stage), text, blame)


def described(rows: pd.DataFrame) -> str:
    cells = rows.iloc[0].items() if len(rows) else []
    return ", ".join(cell if isinstance(cell, str) else f"{name} {figure(cell)}" for name, cell in cells) or "none"


def aligned(ours: Block, theirs: Block) -> tuple[Block, Block]:
    def among(block: Block, other: Block) -> Block:
        return overlaid([block, Block(other.dates, other.symbols, {})])

    return among(ours, theirs), among(theirs, ours)


def unlike(ours: Floats, theirs: Floats) -> Any:
    return ~np.isclose(ours, theirs, rtol=1e-9, atol=1e-12, equal_nan=True)


def in_forecasts(ours: Block, theirs: Block) -> Iterator[Difference]:
    """On the bars that the account has decided after."""
    ours, theirs = aligned(ours, theirs[np.isin(theirs.dates, ours.dates)])
    for bar, column in np.argwhere(unlike(ours.field("score"), theirs.field("score")))[:1]:
        scores = [figure(block.field("score")[bar, column]) for block in (ours, theirs)]
        text = f"The forecast of {ours.symbols[column]} after {spell(ours.dates[bar])}: "
        text += f"the account has {scores[0]}; the backtest has {scores[1]}."
        yield Difference(ours.dates[bar], STAGES.index("forecast"), text, "model")


def in_bars(account: Panel, source: Panel, until: np.datetime64) -> str | None:
    """The latest change, which is the likeliest to matter."""
    # A changed close changes the next bar's reference price with it, so the close comes first.
    latest: dict[str, str | None] = {"close": None}
    count, begun = 0, np.array(False)
    for ours, theirs in stretches(account, source, until):
        traded = ~(np.isnan(ours.field("close")) & np.isnan(theirs.field("close")))
        listed, cells = np.logical_or.accumulate(traded) | begun, np.zeros_like(traded)
        for name in ours.fields | theirs.fields:
            if name.startswith(EXTRA) and name not in ours.fields.keys() & theirs.fields:
                continue
            # A reference price sets a limit only where there is trade.
            changed = unlike(ours.field(name), theirs.field(name)) & (traded if name == "reference" else listed)
            latest.setdefault(name)
            for bar, column in np.argwhere(changed)[-1:]:
                was, now = (figure(block.field(name)[bar, column]) for block in (ours, theirs))
                latest[name] = (
                    f"The {BAR_FIELDS.get(name, name)} of {ours.symbols[column]} on {spell(ours.dates[bar])} was "
                    f"{was} for the account, and is {now} in the source."
                )
            cells |= changed
        count, begun = count + int(cells.sum()), listed[-1]
    if not count:
        return in_listings(account, source)
    return f"{next(filter(None, latest.values()))} Bars that differ by then: {count:,}."


def stretches(account: Panel, source: Panel, until: np.datetime64) -> Iterator[tuple[Block, Block]]:
    """Their bars side by side, in pieces, since copies of the whole would be several times the size of both."""
    dates = np.union1d(account.dates, source.dates)
    dates, step = dates[dates <= until], 1 + MOST_CELLS // len(account.symbols)
    for start in range(0, len(dates), step):
        first, last = dates[start : start + step][[0, -1]]
        yield aligned(
            *(
                block_of(panel, slice(panel.dates.searchsorted(first), panel.dates.searchsorted(last, "right")))
                for panel in (account, source)
            )
        )


def in_listings(account: Panel, source: Panel) -> str | None:
    known = {instrument.symbol: replace(instrument, name="") for instrument in account.instruments}
    changed = [i.symbol for i in source.instruments if i.symbol in known and known[i.symbol] != replace(i, name="")]
    return f"The listing facts of {some(changed)} have changed." if changed else None


def in_headlines(ours: pd.DataFrame, theirs: pd.DataFrame, until: np.datetime64) -> str | None:
    """Likewise."""
    tables = (
        table[table["date"] <= until].astype({"symbol": "str", "text": "str", "score": float})
        for table in (ours, theirs)
    )
    left, right = (table.round({"score": 9}) for table in tables)
    if not len(rows := unmatched(left, right, ["symbol", "text", "score"])):
        return None
    last = rows.iloc[-1]
    same = rows[(rows["text"] == last["text"]) & (rows["symbol"] == last["symbol"])]
    account, backtest = (
        f"as {side['score'].iloc[-1]:+.3g} after {spell(side['date'].iloc[-1])}" if len(side) else "not by then"
        for side in (same[same["ours"]], same[~same["ours"]])
    )
    about = "the market" if last["symbol"] == MARKET_WIDE else last["symbol"]
    return (
        f"The account read {last['text'][:120]!r}, on {about}, {account}; the backtest reads it {backtest}. "
        f"Headlines that differ by then: {len(rows.drop_duplicates(['symbol', 'text'])):,}."
    )
