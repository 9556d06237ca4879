"""What a run did to an account, as tables that a person can read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tidecast.engine.books import Office, entries, working
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import BUY, ENTRY, EXPLANATIONS, Kind, Reason
from tidecast.engine.structs import Records
from tidecast.market.panel import Panel

KINDS = [kind.name.lower().replace("_", "-") for kind in Kind]


@dataclass(frozen=True, repr=False)
class Statement:
    equity: pd.DataFrame
    orders: pd.DataFrame
    fills: pd.DataFrame
    events: pd.DataFrame
    holdings: dict[str, float]  # at the end
    ambiguous_bars: int


def draw_up(office: Office, last: int) -> Statement:
    """Up to bar `last`."""
    return set_out(office, last, entries(office.books, 0), office.balances[office.first : last + 1])


def set_out(office: Office, last: int, journal: Records, balances: Records) -> Statement:
    """From entries and balances that end on bar `last`, and may go back to before the office was opened."""
    panel, shares = office.panel, office.positions["shares"]
    is_order = journal["kind"] <= Kind.MARGIN_CALL
    fills, events = journal[is_order & (journal["shares"] != 0)], journal[~is_order]
    dates = panel.dates[last + 1 - len(balances) : last + 1]
    paid = np.append(panel.dates, np.datetime64("NaT", "D"))[np.minimum(events["due"], len(panel.dates))]
    doubts = journal[journal["ambiguous"]]
    return Statement(
        equity=pd.DataFrame({"date": dates, **in_money(balances, "cash", "equity")}),
        orders=order_table(panel, np.concatenate([journal[is_order], still_open(office, last)])),
        fills=listing(
            panel,
            fills,
            side=sides(fills),
            quantity=np.abs(fills["shares"]) / SHARE,
            price=fills["price"],
            **in_money(fills, "fees", "slippage"),
            dividend_tax=fills["tax"] / UNIT,
            order=fills["order"],
        ),
        events=listing(
            panel,
            events,
            event=words(KINDS, events["kind"]),
            shares=events["shares"] / SHARE,
            **in_money(events, "cash", "tax"),
            paid=paid,
        ),
        holdings={panel.symbols[column]: shares[column] / SHARE for column in np.flatnonzero(shares)},
        ambiguous_bars=len(np.unique(doubts[["bar", "column"]])),
    )


def still_open(office: Office, last: int) -> Records:
    """Orders that never met their price, as entries on the last bar."""
    orders = working(office.books)
    waiting = ~orders["done"] & (orders["placed"] < last) & (orders["obstacle"] == Reason.FILLED)
    orders = orders[waiting & (orders["kind"] < Kind.STOP_LOSS)]
    rows = np.zeros(len(orders), ENTRY)
    rows[["order", "column", "kind", "side", "quantity"]] = orders[["id", "column", "kind", "side", "quantity"]]
    rows["bar"], rows["reason"] = last, Reason.EXPIRED
    return rows


def order_table(panel: Panel, rows: Records) -> pd.DataFrame:
    """An order that is replaced has had its row, and the exit that was not needed is no news."""
    unneeded = (rows["kind"] >= Kind.STOP_LOSS) & (rows["reason"] >= Reason.NOT_HELD) & (rows["shares"] == 0)
    rows = rows[(rows["reason"] != Reason.REPLACED) & ~unneeded]
    reasons, filled, done = rows["reason"], rows["shares"] != 0, rows["done"]
    statuses = {
        "filled": reasons == Reason.FILLED,
        "cut": filled & done,
        "partial": filled,
        "cancelled": reasons >= Reason.CANCELLED,
        "expired": (reasons == Reason.EXPIRED) & done,
        "open": reasons == Reason.EXPIRED,
        "refused": done,
        "delayed": ~done,
    }
    shown = np.where(rows["ambiguous"] & (reasons == Reason.FILLED), Reason.AMBIGUOUS, reasons)
    return listing(
        panel,
        rows,
        side=sides(rows),
        quantity=rows["quantity"] / SHARE,
        status=words(list(statuses), np.argmax(list(statuses.values()), axis=0)),
        reason=words(list(EXPLANATIONS.values()), shown),
        type=words(KINDS, rows["kind"]),
        order=rows["order"],
    )


def listing(panel: Panel, rows: Records, **columns: Any) -> pd.DataFrame:
    return pd.DataFrame({"date": panel.dates[rows["bar"]], "symbol": words(panel.symbols, rows["column"]), **columns})


def words(vocabulary: list[str], codes: Any) -> Any:
    return pd.array(vocabulary, "str").take(codes)


def sides(rows: Records) -> Any:
    return words(["sell", "buy"], (rows["side"] == BUY).astype(int))


def in_money(rows: Records, *names: str) -> dict[str, Any]:
    return {name: rows[name] / UNIT for name in names}
