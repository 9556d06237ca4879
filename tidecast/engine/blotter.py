"""The working orders: how they are placed, tied to each other and ended."""

import numpy as np

from tidecast.compiled import compiled, lean
from tidecast.engine.books import Books, new_entry, working
from tidecast.engine.orders import ASLEEP, BUY, NEVER, ORDER, SELL, Kind, Reason
from tidecast.engine.structs import Record, doubled
from tidecast.engine.tape import terms_of

BLANK = np.zeros(1, ORDER)


@compiled()
def grow_orders(books: Books) -> None:
    books.orders = doubled(books.orders)


@lean
def place(books: Books, column: int, kind: int, change: int) -> Record:
    """Good until cancelled. To be filled in before the next is placed, since the orders move as they grow."""
    if books.order_count == len(books.orders):
        grow_orders(books)
    books.orders[books.order_count] = BLANK[0]
    order = books.orders[books.order_count]
    books.order_count += 1
    books.last_id += 1
    order.id, order.group, order.placed = books.last_id, books.last_id, books.bar
    order.column, order.kind, order.side, order.quantity = column, kind, BUY if change > 0 else SELL, abs(change)
    order.stop = order.limit = order.limit_offset = np.nan
    order.until, order.phase = NEVER, ASLEEP
    return order


@lean
def place_at_market(books: Books, column: int, kind: int, change: int) -> Record:
    """It replaces any that the market has held up, or asking on each day of a suspension would trade many times.

    An exit keeps trying. An entry that is blocked all day is not chased.
    """
    position = books.positions[column]
    withdraw_market_orders(books, column, True)
    order = place(books, column, kind, change)
    order.lapses = change * np.sign(position.shares) >= 0
    position.market_order = order.id
    return order


@lean
def withdraw_market_orders(books: Books, column: int, only_held_up: bool) -> None:
    last = find(books, books.positions[column].market_order)
    if last >= 0 and (books.orders[last].obstacle or not only_held_up):
        for order in working(books):
            at_market = order.column == column and order.kind <= Kind.CLOSE and order.wakes != NEVER
            if at_market and not order.done and (order.obstacle or not only_held_up):
                end(books, order, Reason.REPLACED.value)


@lean
def find(books: Books, number: int) -> int:
    """The place of the working order with this id, or -1."""
    orders = books.orders
    low, high = 0, books.order_count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if orders[middle].id < number else (low, middle)
    return low if low < books.order_count and orders[low].id == number and not orders[low].done else -1


@lean
def log(books: Books, order: Record, reason: int, done: bool) -> Record:
    entry = new_entry(books, order.column, order.kind)
    entry.order, entry.side, entry.quantity = order.id, order.side, order.quantity
    entry.reason, entry.done, entry.ambiguous = reason, done, order.ambiguous
    order.obstacle, order.done, order.ambiguous = reason, done, False
    return entry


@lean
def end(books: Books, order: Record, reason: int) -> None:
    order.ambiguous = False
    log(books, order, reason, True)
    if order.linked:
        follow_links(books, order, 0)


@lean
def are_rivals(order: Record, other: Record) -> bool:
    return bool(order.group == other.group or order.parent == other.parent != 0)


@lean
def follow_links(books: Books, order: Record, filled: int) -> None:
    """After `order` has filled some more, ended, or had its stop hit. A stop that is hit has won, filled or not."""
    prompt = not terms_of(books.tape, books.bar, order.column).like_backtrader
    for other in working(books):
        if other.done or other.id == order.id:
            continue
        if other.parent == order.id:
            if order.done and order.filled and order.obstacle != Reason.CANCELLED:
                # A bracket guards only what its entry got.
                if order.quantity:
                    other.quantity = round(order.filled * (other.quantity / (order.filled + order.quantity)))
                other.wakes = books.bar if prompt and other.column == order.column else books.bar + 1
        elif are_rivals(order, other) or other.id == order.parent:
            shares_exit = other.column == order.column and other.side == order.side
            if not (order.done or order.touched) and shares_exit and other.quantity > filled:
                other.quantity -= filled
            else:
                other.ambiguous = False
                log(books, other, Reason.LINKED.value, True)
    # Children come after their parents, so one pass reaches them all.
    for other in working(books):
        if not other.done and other.wakes == NEVER and find(books, other.parent) < 0:
            log(books, other, Reason.LINKED.value, True)


@lean
def sweep(books: Books) -> None:
    """Clears away the orders that have ended."""
    orders, kept = working(books), 0
    for i in range(len(orders)):
        if not orders[i].done:
            orders[kept] = orders[i]
            kept += 1
        elif books.positions[orders[i].column].market_order == orders[i].id:
            books.positions[orders[i].column].market_order = 0
    books.order_count = kept
