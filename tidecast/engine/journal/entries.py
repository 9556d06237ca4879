"""The exchange's entries and orders as rows of the journal, and back. Rows hold names and dates, never places."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tidecast.engine.journal.store import Journal
from tidecast.engine.orders import ENTRY, Kind, Reason
from tidecast.engine.structs import Records
from tidecast.market.panel import Panel

FIGURES = ["order", "side", "quantity", "shares", "cash", "price", "fees", "tax", "slippage", "done", "ambiguous"]


@dataclass
class Ledger:
    """The sum of the entries."""

    cash: int  # with what is owed
    shares: dict[str, int]
    owed: list[tuple[str, int]]  # dividends, by the day that they are paid

    @classmethod
    def of(cls, journal: Journal) -> Self:
        sums = journal.run("SELECT symbol, SUM(shares), SUM(cash) FROM entries GROUP BY symbol")
        return cls(
            (journal.fact("cash") or 0) + sum(cash for _, _, cash in sums),
            {symbol: shares for symbol, shares, _ in sums},
            journal.run("SELECT paid, cash FROM entries WHERE paid IS NOT NULL"),
        )


def write_entries(journal: Journal, ledger: Ledger, entries: Records, panel: Panel, after_decision: bool) -> None:
    """Those of the panel's last bar."""
    rows, time, symbols = [], str(panel.dates[-1]), panel.symbols
    for entry, figures in zip(entries, entries[FIGURES].tolist(), strict=True):
        symbol, cash, paid = symbols[entry["column"]], int(entry["cash"]), None
        if entry["due"] > entry["bar"]:
            declared = panel.declared[
                (panel.declared["bar"] == entry["bar"]) & (panel.declared["column"] == entry["column"])
            ]
            ledger.owed.append((paid := str(declared["paid"][0]), cash))
        ledger.cash += cash
        ledger.shares[symbol] = ledger.shares.get(symbol, 0) + int(entry["shares"])
        rows.append(
            (time, after_decision, symbol, Kind(entry["kind"]).name, Reason(entry["reason"]).name, paid, *figures)
        )
    journal.add("entries", ["time", "after_decision", "symbol", "kind", "reason", "paid", *FIGURES], rows)


def read_entries(journal: Journal, panel: Panel) -> tuple[Records, Any]:
    """By the places in a panel of all the account's bars; and whether each came after its bar's decision."""
    rows = journal.frame("SELECT * FROM entries ORDER BY rowid")
    entries = np.zeros(len(rows), ENTRY)
    for name in FIGURES:
        entries[name] = rows[name]
    entries["bar"], entries["column"] = places(rows, panel)
    entries["kind"], entries["reason"] = (
        [Kind[name] for name in rows["kind"]],
        [Reason[name] for name in rows["reason"]],
    )
    paid = pd.to_datetime(rows["paid"]).to_numpy("datetime64[D]")
    entries["due"] = np.where(np.isnat(paid), entries["bar"], np.searchsorted(panel.days, paid))
    return entries, rows["after_decision"].to_numpy(bool)


def places(rows: pd.DataFrame, panel: Panel) -> tuple[Any, Any]:
    times = np.array(rows["time"].tolist(), panel.dates.dtype)
    return np.searchsorted(panel.dates, times), pd.Index(panel.symbols).get_indexer(rows["symbol"])


def write_orders(journal: Journal, orders: Records, panel: Panel) -> None:
    """Any that it does not have yet."""
    time, symbols = str(panel.dates[-1]), panel.symbols
    fields = orders[["id", "column", "kind", "side", "quantity", "filled", "stop", "limit"]].tolist()
    rows = (
        (number, time, symbols[column], Kind(kind).name, side, left + filled, stop, limit)
        for number, column, kind, side, left, filled, stop, limit in fields
    )
    journal.add(
        "orders", ["id", "time", "symbol", "kind", "side", "quantity", "stop", "limit"], rows, "INSERT OR IGNORE"
    )
