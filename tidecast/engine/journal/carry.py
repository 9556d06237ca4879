"""What the books hold besides cash and shares, carried from one step's panel to the next one's."""

from typing import Any

import numpy as np

from tidecast.engine.books import LOT, POSITION, Office, Opening, loose_ends, working
from tidecast.engine.journal.entries import Ledger
from tidecast.engine.ledger import mark_to_market
from tidecast.engine.orders import ASLEEP, ENTRY, NEVER, ORDER, Kind, Reason
from tidecast.engine.settings import Account
from tidecast.market.panel import Panel

POSITION_FIELDS = ["locked", "price", "delisted", "market_order"]
LOT_FIELDS = ["shares", "month_day", "tax_within_month", "tax_within_year"]
ORDER_FIELDS = [
    *["id", "side", "quantity", "stop", "limit", "trail_amount", "trail_share", "limit_offset", "until", "for_day"],
    *["lapses", "parent", "group", "linked", "triggered", "filled", "value", "commission"],
]


def carried(office: Office) -> dict[str, Any]:
    """As JSON, from an office that has settled its panel's last bar."""
    symbols, bar, positions = office.panel.symbols, len(office.balances) - 1, office.positions
    lots, last_id, exits = loose_ends(office.books)
    orders = working(office.books)
    orders = orders[~orders["done"]]

    def named(record: Any, fields: list[str]) -> dict[str, Any]:
        return dict(zip(fields, record[fields].tolist(), strict=True))

    def lots_from(number: int) -> list[dict[str, Any]]:
        chain = []
        while number:
            chain.append(named(lots[number], LOT_FIELDS))
            number = lots[number]["next"]
        return chain

    in_use = np.union1d(np.flatnonzero((positions["shares"] != 0) | positions["delisted"]), orders["column"])
    return {
        "last_id": last_id,
        "exits": exits,
        "positions": {
            symbols[column]: named(positions[column], POSITION_FIELDS)
            | {"lots": lots_from(positions[column]["oldest_lot"])}
            for column in in_use
        },
        "orders": [
            named(order, ORDER_FIELDS)
            | {
                "symbol": symbols[order["column"]],
                "kind": Kind(order["kind"]).name,
                "obstacle": Reason(order["obstacle"]).name,
            }
            | {
                "age": int(bar - order["placed"]),
                "wakes_in": None if order["wakes"] == NEVER else max(int(order["wakes"] - bar), 0),
            }
            for order in orders
        ],
    }


def reopen(panel: Panel, account: Account, bar: int, ledger: Ledger, carry: dict[str, Any]) -> Office:
    """At the close of `bar`, the last that was settled."""
    columns = panel.columns
    positions, lots = np.zeros(len(columns), POSITION), np.zeros(1, LOT).tolist()
    positions["shares"] = [ledger.shares.get(symbol, 0) for symbol in columns]
    for symbol, held in carry["positions"].items():
        position = positions[columns[symbol]]
        for name in POSITION_FIELDS:
            position[name] = held[name]
        if held["lots"]:
            position["oldest_lot"], position["newest_lot"] = len(lots), len(lots) + len(held["lots"]) - 1
        for lot in held["lots"]:
            lots.append(
                (*(lot[name] for name in LOT_FIELDS), len(lots) + 1 if len(lots) < position["newest_lot"] else 0)
            )

    orders, given = np.zeros(len(carry["orders"]), ORDER), carry["orders"]
    for name in ORDER_FIELDS:
        orders[name] = [order[name] for order in given]
    orders["column"], orders["phase"] = [columns[order["symbol"]] for order in given], ASLEEP
    orders["kind"], orders["obstacle"] = [Kind[o["kind"]] for o in given], [Reason[o["obstacle"]] for o in given]
    orders["placed"] = [bar - order["age"] for order in given]
    orders["wakes"] = [NEVER if order["wakes_in"] is None else bar + order["wakes_in"] for order in given]

    ledger.owed = [(day, cash) for day, cash in ledger.owed if np.datetime64(day) > panel.days[bar]]
    owed = [(int(np.searchsorted(panel.days, np.datetime64(day))), cash) for day, cash in ledger.owed]
    cash, exits = ledger.cash - sum(cash for _, cash in owed), tuple(carry["exits"])
    opening = Opening(cash, positions, np.array(lots, LOT), np.zeros(0, ENTRY), orders, owed, carry["last_id"], exits)
    office = Office(panel, account, bar, opening)
    mark_to_market(office.books)
    return office
