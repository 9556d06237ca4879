"""Cash and shares, and the only code that changes them."""

import numpy as np

from tidecast.compiled import compiled
from tidecast.engine.money import MAX_UNITS, UNIT, worth
from tidecast.engine.orders import BUY, Record, Records
from tidecast.errors import TidecastError

TOO_RICH = (
    "Equity passed 100 trillion, the most that the ledger holds. Such growth means that the scores saw the future, "
    "or that a price is wrong."
)
POSITION = np.dtype([("shares", np.int64), ("locked", np.int64)])  # locked: bought today, under T+1
BALANCE = np.dtype([("cash", np.int64), ("equity", np.int64)])


@compiled()
def book_fill(balance: Record, position: Record, order: Record, t_plus_one: bool) -> None:
    balance.cash -= order.side * worth(order.filled, order.price) + order.fees + order.slippage
    position.shares += order.side * order.filled
    if order.side == BUY and t_plus_one:
        position.locked += order.filled


@compiled()
def after_ex_date(quantity: int, ratio: float, step: int) -> int:
    """Whole shares, or an index's smallest units."""
    grain = min(step, UNIT)
    return round(quantity * ratio) // grain * grain


@compiled()
def book_ex_date(balance: Record, position: Record, quote: Record, step: int) -> None:
    """Reinvests at the reference price, and pays what is less than a share in cash."""
    shares = after_ex_date(position.shares, quote.ex_ratio, step)
    balance.cash += max(0, round((position.shares * quote.ex_ratio - shares) * quote.reference))
    position.shares = shares


@compiled()
def mark_to_market(balance: Record, positions: Records, quotes: Records) -> None:
    balance.equity = balance.cash
    for column in range(len(positions)):
        shares, mark = positions[column].shares, quotes[column].mark
        if balance.equity + shares * mark > MAX_UNITS:
            raise TidecastError(TOO_RICH)
        balance.equity += worth(shares, mark)
