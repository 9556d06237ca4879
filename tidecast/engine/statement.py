"""What a run did to an account, as tables that a person can read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tidecast.engine.books import Office, entries, working
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import BUY, ENTRY, EXPLANATIONS, Kind, Reason
from tidecast.engine.structs import Records
from tidecast.market.moments import in_unit
from tidecast.market.panel import Panel

KINDS = [kind.name.lower().replace("_", "-") for kind in Kind]


@dataclass(frozen=True, repr=False)
class Statement:
    """Each table is made when it is first asked for."""

    panel: Panel
    last: int  # bar
    journal: Records
    balances: Records
    waiting: Records  # as from `still_open`
    holdings: dict[str, float]  # at the end
    reasons: Mapping[int, str] = field(default_factory=dict)  # by order, in place of the exchange's
    heeded: bool = True  # false if the strategy is known never to have read a forecast

    @cached_property
    def equity(self) -> pd.DataFrame:
        dates = in_unit(self.panel.dates[self.last + 1 - len(self.balances) : self.last + 1], "s").copy()
        return pd.DataFrame({"date": dates, **in_money(self.balances, "cash", "equity")}, copy=False)

    @cached_property
    def orders(self) -> pd.DataFrame:
        rows = np.concatenate([self.journal[self.journal["kind"] <= Kind.MARGIN_CALL], self.waiting])
        table = order_table(self.panel, rows)
        if self.reasons:
            table["reason"] = table["reason"].mask(table["order"].isin(self.reasons), table["order"].map(self.reasons))
        return table

    @cached_property
    def fills(self) -> pd.DataFrame:
        fills = self.journal[(self.journal["kind"] <= Kind.MARGIN_CALL) & (self.journal["shares"] != 0)]
        return listing(
            self.panel,
            fills,
            side=sides(fills),
            quantity=np.abs(fills["shares"]) / SHARE,
            price=fills["price"],
            **in_money(fills, "fees", "slippage"),
            dividend_tax=fills["tax"] / UNIT,
            order=fills["order"],
        )

    @cached_property
    def events(self) -> pd.DataFrame:
        events, dates = self.journal[self.journal["kind"] > Kind.MARGIN_CALL], self.panel.dates
        return listing(
            self.panel,
            events,
            event=words(KINDS, events["kind"]),
            shares=events["shares"] / SHARE,
            **in_money(events, "cash", "tax"),
            paid=np.append(dates, np.datetime64("NaT", "D"))[np.minimum(events["due"], len(dates))],
        )

    @cached_property
    def ambiguous_bars(self) -> int:
        return len(np.unique(self.journal[self.journal["ambiguous"]][["bar", "column"]]))


def draw_up(office: Office, last: int) -> Statement:
    """Up to bar `last`."""
    return set_out(office, last, entries(office.books, 0), office.balances[office.first : last + 1])


def set_out(office: Office, last: int, journal: Records, balances: Records) -> Statement:
    """From entries and balances that end on bar `last`, and may go back to before the office was opened."""
    symbols, shares = office.panel.symbols, office.positions["shares"]
    holdings = {symbols[column]: shares[column] / SHARE for column in np.flatnonzero(shares)}
    return Statement(office.panel, last, journal, balances, still_open(office, last), holdings)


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
