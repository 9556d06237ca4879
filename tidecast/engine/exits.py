"""Orders that the account places for itself: stops and targets on each position, and margin calls."""

import numpy as np

from tidecast.compiled import lean
from tidecast.engine.blotter import log, place, withdraw_market_orders
from tidecast.engine.books import Books, working
from tidecast.engine.orders import ASLEEP, Kind, Reason
from tidecast.engine.structs import Record
from tidecast.engine.tape import terms_of

MARGIN_CALL_AT = 2  # times the leverage cap


@lean
def set_exits(books: Books, stop_loss: float, trailing_stop: float, take_profit: float) -> None:
    """Any holdings that the account already has get the new exits in place of their old ones."""
    if (books.stop_loss, books.trailing_stop, books.take_profit) == (stop_loss, trailing_stop, take_profit):
        return
    books.stop_loss, books.trailing_stop, books.take_profit = stop_loss, trailing_stop, take_profit
    for order in working(books):
        if is_exit(order) and not order.done:
            log(books, order, Reason.REPLACED.value, True)
    for column in range(len(books.positions)):
        guard(books, column)


@lean
def is_exit(order: Record) -> bool:
    return bool(Kind.STOP_LOSS <= order.kind <= Kind.TAKE_PROFIT)


@lean
def guard(books: Books, column: int) -> None:
    """Brings the exits into line with a position that has just changed."""
    position = books.positions[column]
    shares, guarded = position.shares, False
    for order in working(books):
        if order.column == column and is_exit(order) and not order.done:
            if order.side * shares < 0:
                order.quantity, guarded = abs(shares), True
                aim(books, order, position.price)
            else:
                log(books, order, Reason.REPLACED.value, True)
    if guarded or not shares:
        return
    group = books.last_id + 1
    wakes = books.bar + terms_of(books.tape, books.bar, column).like_backtrader
    for number, size in enumerate((books.stop_loss, books.trailing_stop, books.take_profit)):
        if size:
            order = place(books, column, Kind.STOP_LOSS.value + number, -shares)
            order.group, order.linked, order.wakes, order.phase = group, True, wakes, ASLEEP
            aim(books, order, position.price)


@lean
def aim(books: Books, order: Record, entry: float) -> None:
    if order.kind == Kind.STOP_LOSS:
        order.stop = round(entry * (1 + order.side * books.stop_loss), 9)
    elif order.kind == Kind.TAKE_PROFIT:
        order.limit = round(entry * (1 - order.side * books.take_profit), 9)
    elif np.isnan(order.stop):
        order.stop, order.trail_share = entry * (1 + order.side * books.trailing_stop), books.trailing_stop


@lean
def call_margin(books: Books) -> bool:
    """If the account owes cash, or is far over its leverage cap, cuts every position alike."""
    equity = books.balances[books.bar].equity
    allowed = books.max_leverage * max(equity, 0)
    if not books.gross or (books.cash >= 0 and books.gross <= MARGIN_CALL_AT * allowed):
        return False
    cut = 1 - allowed / books.gross
    if books.cash < 0:
        cut = max(cut, min(-2 * books.cash / max(books.net, 1), 1.0))
    for column, position in enumerate(books.positions):
        if position.shares:
            withdraw_market_orders(books, column, False)
            terms = terms_of(books.tape, books.bar, column)
            quantity = max(int(np.ceil(cut * abs(position.shares) / terms.step)) * terms.step, terms.lot)
            change = -np.sign(position.shares) * min(quantity, abs(position.shares))
            place(books, column, Kind.MARGIN_CALL.value, change)
    return True
