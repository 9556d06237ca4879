"""Fills as the user really got them. The simulated ones stay in the journal, and a correction follows them."""

import math
import os
from pathlib import Path

from tidecast.engine.books import Office
from tidecast.engine.journal.store import Journal, open_journal
from tidecast.engine.money import SHARE, UNIT, worth
from tidecast.engine.slips import correct, fees_on
from tidecast.errors import TidecastError

FAR = 0.5  # from the last close: more likely a slip of the finger than a fill


def record_fill(
    account: str | os.PathLike[str], order: int, quantity: float, price: float | None = None, fees: float | None = None
) -> None:
    """All that an order really filled, at its mean price; 0 if it was never placed. Left out, the fees are estimated."""
    if not all(0 <= figure < 1e11 for figure in (quantity, price or 0, fees or 0)) or (quantity and not price):
        raise TidecastError("Give the shares that filled and their price, or 0 shares if none did.")
    with open_journal(Path(account)) as journal, journal.transaction():
        if not (0 < order < 2**62 and journal.value('SELECT 1 FROM orders WHERE id = ?1 UNION SELECT 1 FROM entries WHERE "order" = ?1', order)):
            raise TidecastError(f"The account has no order {order}. Its number is in the first column of the orders.")
        row = order, round(quantity * SHARE), price or 0, None if fees is None else round(fees * UNIT)
        journal.add("recorded", ["order", "quantity", "price", "fees"], [row])


def apply_recorded(journal: Journal, office: Office) -> bool:
    """Those whose order has had its bar. Returns whether there were any."""
    panel, applied = office.panel, False
    for number, order, quantity, price, fees in journal.run('SELECT id, "order", quantity, price, fees FROM recorded WHERE outcome IS NULL ORDER BY id'):
        placed, symbol, side = journal.run(
            'SELECT time, symbol, side FROM orders WHERE id = ?1 UNION ALL SELECT "", symbol, side FROM entries WHERE "order" = ?1', order
        )[0]
        if placed == str(panel.dates[-1]):
            continue
        column = panel.symbols.index(symbol)
        booked_shares, booked_cash = journal.run('SELECT TOTAL(shares), TOTAL(cash + tax) FROM entries WHERE "order" = ?', order)[0]
        fees = fees_on(office.books, column, side * quantity, float(price)) if fees is None else fees
        shares, cash = side * quantity - round(booked_shares), -side * worth(quantity, price) - fees - round(booked_cash)
        since = journal.value('SELECT MIN(time) FROM entries WHERE "order" = ?', order) or "9"
        refusals = {
            "its price is far from the market's": quantity and abs(math.log(price / panel.last_close[-1, column])) > math.log(1 + FAR),
            "the account would hold less than nothing. Record the later sale first": not office.account.shorting
            and office.positions["shares"][column] + shares < 0,
            "an ex-date has changed the holding since": shares
            and journal.value('SELECT 1 FROM entries WHERE symbol = ? AND time > ? AND "order" = 0 AND shares', symbol, since),
        }
        if outcome := next(filter(refusals.get, refusals), None):
            journal.notice("fill", f"The fill of {quantity / SHARE:,.12g} at {price:g} for order {order} was not booked: {outcome}.")
        else:
            correct(office.books, order, column, shares, cash, float(price or panel.last_close[-1, column]))
            journal.notice("fill", f"Order {order} now stands at {quantity / SHARE:,.12g} {symbol}" + f" at {price:g}." * bool(quantity))
        journal.run("UPDATE recorded SET outcome = ? WHERE id = ?", outcome or "booked", number)
        if not outcome:
            return True
    return applied
