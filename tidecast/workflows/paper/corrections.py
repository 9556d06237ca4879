"""Fills as the user really got them. The simulated ones stay in the journal, and a correction follows them."""

import math
import os
from pathlib import Path

from tidecast.engine.books import Office
from tidecast.engine.journal.store import Journal, open_journal
from tidecast.engine.money import SHARE, UNIT, worth
from tidecast.engine.slips import correct, fees_on
from tidecast.errors import TidecastError

FAR = 1.5  # times the last close: more likely a slip of the finger than a fill
MOST_OF_ORDER = 2  # times its quantity; likewise
# An exit may be placed and filled within one bar, and then has only entries.
ORDER = """SELECT time, symbol, side, quantity FROM orders WHERE id = ?1
    UNION ALL SELECT '', symbol, side, quantity FROM entries WHERE "order" = ?1"""
BOOKED = 'SELECT SUM(shares), SUM(cash + tax), MIN(time), TOTAL(shares * price) FROM entries WHERE "order" = ?'
RECORDED = """SELECT quantity * price FROM recorded WHERE "order" = ? AND outcome = 'booked' ORDER BY id DESC"""
EX_DATES = 'SELECT 1 FROM entries WHERE symbol = ? AND time > ? AND "order" = 0 AND shares'


def record_fill(
    account: str | os.PathLike[str], order: int, quantity: float, price: float | None = None, fees: float | None = None
) -> None:
    """All that an order really filled, at its mean price; 0 if it was never placed. The fees can be left out."""
    if not all(0 <= figure < 1e11 for figure in (quantity, price or 0, fees or 0)) or (quantity and not price):
        raise TidecastError("Give the shares that filled and their price, or 0 shares if none did.")
    with open_journal(Path(account)) as journal, journal.transaction():
        if not (0 < order < 2**62 and (rows := journal.run(ORDER, order))):
            raise TidecastError(f"The account has no order {order}. Its number is in the first column of the orders.")
        ordered = max(size for *_, size in rows) / SHARE
        if quantity > MOST_OF_ORDER * ordered:
            raise TidecastError(
                f"Order {order} was for {ordered:,.12g} shares, not {quantity:,.12g}. Check the figure."
            )
        row = order, round(quantity * SHARE), price or 0, None if fees is None else round(fees * UNIT)
        journal.add("recorded", ["order", "quantity", "price", "fees"], [row])


def apply_recorded(journal: Journal, office: Office) -> bool:
    """Books the next one whose order has had its bar, if there is one."""
    panel = office.panel
    waiting = journal.run('SELECT id, "order", quantity, price, fees FROM recorded WHERE outcome IS NULL ORDER BY id')
    for number, order, quantity, price, fees in waiting:
        placed, symbol, side, _ = journal.run(ORDER, order)[0]
        if placed == str(panel.dates[-1]):
            continue
        column = panel.symbols.index(symbol)
        last, held = float(panel.last_close[-1, column]), office.positions["shares"][column]
        ((booked, paid, since, simulated),) = journal.run(BOOKED, order)
        recorded = journal.value(RECORDED, order)
        dearer = (side * quantity * price - (simulated if recorded is None else side * recorded)) / SHARE
        fees = fees_on(office.books, column, side * quantity, price) if fees is None else fees
        shares, cash = side * quantity - (booked or 0), -side * worth(quantity, price) - fees - (paid or 0)
        refusals = {
            "its price is far from the market's": quantity and not 1 / FAR < price / last < FAR,
            "it would leave less than nothing. Record the later sale first": held + shares < 0
            and not office.account.shorting,
            "an ex-date has changed the holding since": shares and journal.value(EX_DATES, symbol, since),
        }
        refusal = next(filter(refusals.get, refusals), None)
        journal.run("UPDATE recorded SET outcome = ? WHERE id = ?", refusal or "booked", number)
        fill = f"{quantity / SHARE:,.12g} {symbol}" + f" at {price:g}" * bool(quantity)
        journal.notice(
            "fill",
            f"Order {order}, recorded as {fill}, " + (f"was not booked: {refusal}." if refusal else "is booked."),
        )
        if not refusal:
            opened = side * (held + shares) >= quantity and side * held >= abs(booked or 0)
            correct(office.books, order, column, shares, cash, price or last, dearer if opened else math.nan)
            return True
    return False
