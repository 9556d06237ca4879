"""Dividend tax that hangs on how long shares were held, and is taken as they are sold: first in, first out."""

from tidecast.compiled import compiled, lean
from tidecast.engine.books import Books
from tidecast.engine.money import CENT, SHARE, UNIT
from tidecast.engine.structs import Record, doubled
from tidecast.engine.tape import MONTH, month_day


@compiled()
def add_lot(books: Books, position: Record, quantity: int) -> None:
    if books.lot_count == len(books.lots):
        books.lots = doubled(books.lots)
    number, lot = books.lot_count, books.lots[books.lot_count]
    lot.shares, lot.month_day = quantity / SHARE, month_day(books.tape, books.bar)
    if position.oldest_lot:
        books.lots[position.newest_lot].next = number
    else:
        position.oldest_lot = number
    position.newest_lot = number
    books.lot_count += 1


@lean
def accrue_tax(books: Books, position: Record, action: Record) -> None:
    number = position.oldest_lot
    while number:
        lot = books.lots[number]
        lot.tax_within_month += lot.shares * action.tax_within_month
        lot.tax_within_year += lot.shares * action.tax_within_year
        lot.shares *= action.shares
        number = lot.next


@lean
def tax_on_sale(books: Books, position: Record, quantity: int) -> int:
    """The last sale takes every lot, since fractions of a share were paid out along the way."""
    left, tax = quantity / SHARE, 0.0
    while position.oldest_lot and (left > 0 or quantity == position.shares):
        lot = books.lots[position.oldest_lot]
        part = 1.0 if quantity == position.shares else min(left / lot.shares, 1.0)
        held = month_day(books.tape, books.bar) - lot.month_day
        tax += part * (lot.tax_within_month if held <= MONTH else lot.tax_within_year if held <= 12 * MONTH else 0)
        if part < 1:
            lot.shares -= left
            lot.tax_within_month *= 1 - part
            lot.tax_within_year *= 1 - part
            break
        left -= lot.shares
        position.oldest_lot = lot.next
    return int(tax * UNIT / CENT + 0.5 + 1e-6) * CENT
