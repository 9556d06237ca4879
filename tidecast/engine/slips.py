"""The working orders as a person would place them for the next session, and fills as they really came."""

from typing import Any

import numpy as np
import pandas as pd

from tidecast.compiled import compiled
from tidecast.engine.blotter import end, find, place, sweep
from tidecast.engine.books import Books, Office, new_entry, working
from tidecast.engine.exits import guard
from tidecast.engine.ledger import mark_to_market, post
from tidecast.engine.money import SHARE, UNIT, worth
from tidecast.engine.orders import BUY, EXPLANATIONS, NEVER, SELL, Kind, Reason
from tidecast.engine.sizing import affordable, bill, closable, lots_for, tradable
from tidecast.engine.statement import KINDS
from tidecast.engine.structs import Record
from tidecast.engine.tape import terms_of
from tidecast.engine.tax_lots import add_lot
from tidecast.market.calendar import next_day
from tidecast.market.limits import newly_listed, price_limits
from tidecast.market.rules import Floats

COLUMNS = "order symbol name side quantity type price reference lower_limit upper_limit fees reason"


@compiled()
def estimate(books: Books) -> Floats:
    """For each working order: what the rules and the cash would allow at the last close, why no more, and the fees."""
    orders, cash = working(books), books.cash
    found = np.zeros((len(orders), 3))
    for side in (SELL, BUY):
        for number, order in enumerate(orders):
            if order.side != side or order.done:
                continue
            held, order.price = closable(order, books.positions[order.column]), books.tape.mark[books.bar, order.column]
            lot, step = lots_for(order, terms_of(books.tape, books.bar, order.column))
            quantity, reason = order.quantity, Reason.ODD_LOT.value
            if side == SELL and not books.shorting and quantity > held and order.wakes != NEVER:
                quantity, reason = held, Reason.NOT_HELD.value
            quantity = tradable(quantity, held, lot, step)
            if quantity and order.kind <= Kind.CLOSE:
                quantity, reason = affordable(books, order, quantity, reason)
            commission, levies, slippage = bill(books, order, quantity) if quantity else (0, 0, 0)
            if order.kind <= Kind.CLOSE:
                books.cash -= side * worth(quantity, order.price) + commission + levies + slippage
            found[number, 0], found[number, 1], found[number, 2] = quantity, reason, commission + levies
    books.cash = cash
    return found


def slips(office: Office, scores: Floats, targets: Floats) -> list[dict[str, Any]]:
    """Under COLUMNS, sales first. `targets` are NaN where the strategy gave none."""
    panel, bar, rows = office.panel, len(office.balances) - 1, []
    lower, upper = next_limits(office)
    for order, (quantity, cut, fees) in zip(working(office.books), estimate(office.books).tolist(), strict=True):
        if order["done"]:
            continue
        column, is_new = order["column"], order["placed"] == bar
        reasons = {
            f"forecast {scores[column]:+.3g}": is_new and not np.isnan(scores[column]),
            f"target {targets[column]:.1%}": is_new and not np.isnan(targets[column]),
            "ordered by the strategy": is_new and np.isnan(targets[column]),
            "once its entry has filled": order["wakes"] == NEVER,
            "still working": not is_new,
            EXPLANATIONS[Reason(order["obstacle"])]: order["obstacle"],
            f"cut from {order['quantity'] / SHARE:,.12g}: {EXPLANATIONS[Reason(int(cut))]}": quantity
            < order["quantity"],
        }
        reason = "guards the holding" if order["kind"] >= Kind.STOP_LOSS else "; ".join(filter(reasons.get, reasons))
        level = order["limit"] if np.isnan(order["stop"]) else order["stop"]
        prices = [
            None if np.isnan(x) else round(float(x), 6)
            for x in (level, panel.last_close[-1, column], lower[column], upper[column])
        ]
        side, instrument = "buy" if order["side"] == BUY else "sell", panel.instruments[column]
        cells = int(order["id"]), instrument.symbol, instrument.name, side, quantity / SHARE, KINDS[order["kind"]]
        rows.append(dict(zip(COLUMNS.split(), [*cells, *prices, fees / UNIT, reason], strict=True)))
    return sorted(rows, key=lambda row: (row["side"] != "sell", row["symbol"]))


def next_limits(office: Office) -> Floats:
    """An ex-date on that day would move them."""
    panel = office.panel
    new_day = panel.ends_day[-1]
    day = np.array([next_day(panel.market, panel.days[-1]) if new_day else panel.days[-1]])
    reference, limits = (panel.last_close if new_day else panel.reference)[-1:], np.empty((2, 1, len(panel.symbols)))
    for instrument, columns in panel.rules.groups(panel.instruments):
        limits[..., columns] = price_limits(
            panel.rules, instrument, day, reference[:, columns], panel.is_st[-1:, columns]
        )
    limits[..., [bool(i.listed and newly_listed(panel.rules, i, day)[0]) for i in panel.instruments]] = np.nan
    return limits[:, 0]


def as_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS.split())


@compiled()
def fees_on(books: Books, column: int, change: int, price: float) -> int:
    """What the account would charge for a fill."""
    order = place(books, column, Kind.MARKET.value, change)
    order.price, order.done, books.last_id = price, True, books.last_id - 1
    commission, levies, _ = bill(books, order, abs(change))
    sweep(books)
    return commission + levies if change else 0


@compiled()
def correct(books: Books, number: int, column: int, shares: int, cash: int, price: float, dearer: float) -> None:
    """Books the difference between an order's real fill and its simulated ones, and ends the order.

    `dearer` is how much more the position really cost, before fees; NaN if the order only reduced one.
    """
    if find(books, number) >= 0:
        end(books, books.orders[find(books, number)], Reason.CANCELLED.value)
    position: Record = books.positions[column]
    entry = new_entry(books, column, Kind.CORRECTION.value)
    entry.order, entry.shares, entry.cash, entry.price = number, shares, cash, price
    if shares > 0 and position.shares >= 0:
        add_lot(books, position, shares)
    if position.shares + shares and not np.isnan(dearer):
        position.price = (position.price * position.shares + dearer * SHARE) / (position.shares + shares)
    elif not position.shares:
        position.price = price
    post(books, entry)
    guard(books, column)
    sweep(books)
    mark_to_market(books)
