"""The exchange: which orders fill, for how much, and why not. Every way of running a strategy comes here."""

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled
from tidecast.engine.ledger import after_ex_date, book_ex_date, book_fill, mark_to_market
from tidecast.engine.money import MAX_UNITS, round_half_up, share_of, worth
from tidecast.engine.orders import BUY, SELL, Reason, Record, Records
from tidecast.engine.tape import Tape

Levies = NDArray[np.int64]


@compiled()
def whole_lots(quantity: int, terms: Record) -> int:
    return quantity // terms.step * terms.step if quantity >= terms.lot else 0


@compiled()
def saleable(quantity: int, held: int, terms: Record) -> int:
    """The most of `quantity` that may be sold. An odd remainder goes in one order, with any whole lots."""
    if quantity >= held:
        return held
    odd = held % terms.step
    return max(whole_lots(quantity, terms), odd + whole_lots(quantity - odd, terms) if quantity >= odd else 0)


@compiled()
def quote_fill(order: Record, quantity: int, terms: Record, levies: Levies) -> int:
    """Writes the fill of `quantity` into `order`, and returns the cash that it would take."""
    value = worth(quantity, order.price)
    fees = round_half_up(max(share_of(value, terms.commission), terms.min_commission), terms.fee_step)
    for levy in range(len(levies)):
        fees += round_half_up(share_of(value, levies[levy, 0]) + share_of(quantity, levies[levy, 1]), terms.fee_step)
    slippage = round_half_up(share_of(value, terms.slippage), terms.fee_step)
    order.filled, order.fees, order.slippage = (quantity, fees, slippage) if quantity else (0, 0, 0)
    return int(order.side * value + order.fees + order.slippage)


@compiled()
def size_purchase(order: Record, cash: int, terms: Record, levies: Levies) -> Reason:
    wanted = whole_lots(order.quantity, terms)
    quantity = whole_lots(min(wanted, int(min(cash / order.price + 1, MAX_UNITS))), terms)
    if quote_fill(order, quantity, terms, levies) > cash:
        affordable, too_many = 0, quantity // terms.step
        while too_many - affordable > 1:
            middle = (affordable + too_many) // 2
            if quote_fill(order, middle * terms.step, terms, levies) <= cash:
                affordable = middle
            else:
                too_many = middle
        quote_fill(order, whole_lots(affordable * terms.step, terms), terms, levies)
    if order.filled < wanted:
        return Reason.CASH
    return Reason.ODD_LOT if wanted < order.quantity else Reason.FILLED


@compiled()
def size_sale(order: Record, cash: int, position: Record, terms: Record, levies: Levies) -> Reason:
    free = position.shares - position.locked
    if quote_fill(order, saleable(order.quantity, free, terms), terms, levies) > cash:
        quote_fill(order, 0, terms, levies)  # the minimum commission is more than the shares fetch
        return Reason.CASH
    if order.quantity > free:
        return Reason.T_PLUS_ONE if position.locked else Reason.NOT_HELD
    return Reason.ODD_LOT if order.filled < order.quantity else Reason.FILLED


@compiled()
def execute(order: Record, balance: Record, position: Record, quote: Record, terms: Record, levies: Levies) -> Reason:
    if np.isnan(quote.price):
        return Reason.NO_TRADE
    if order.side == BUY and quote.limit_up:
        return Reason.LIMIT_UP
    if order.side == SELL and quote.limit_down:
        return Reason.LIMIT_DOWN
    order.price = quote.price
    if order.side == BUY:
        reason = size_purchase(order, balance.cash, terms, levies)
    else:
        reason = size_sale(order, balance.cash, position, terms, levies)
    book_fill(balance, position, order, terms.t_plus_one)
    return reason


@compiled()
def run_session(tape: Tape, day: int, orders: Records, balances: Records, positions: Records) -> None:
    """Takes the account from the close of the day before, through `orders`, to the close of `day`."""
    quotes, terms, balance = tape.quotes[day], tape.terms, balances[day]
    balance.cash = balances[day - 1].cash
    for column in range(len(positions)):
        positions[column].locked = 0
        if quotes[column].ex_ratio != 1:
            book_ex_date(balance, positions[column], quotes[column], terms[column].step)
    for order in orders:
        if quotes[order.column].ex_ratio != 1:
            order.quantity = after_ex_date(order.quantity, quotes[order.column].ex_ratio, terms[order.column].step)

    # At the open and again at the close: sales, then purchases, then sales of what was only just bought.
    for turn in range(6 if len(orders) else 0):
        for order in orders:
            column = order.column
            place = 1 if order.side == BUY else 0 if positions[column].shares else 2
            if order.reason == Reason.PENDING and turn >= 3 * quotes[column].at_close + place:
                levies = tape.levies[day, terms[column].venue, int(order.side == SELL)]
                order.reason = execute(order, balance, positions[column], quotes[column], terms[column], levies).value
    mark_to_market(balance, positions, quotes)
