"""How much of an order may fill, and if not all, why."""

import numpy as np

from tidecast.compiled import lean
from tidecast.engine.books import Books
from tidecast.engine.costs import commission_on, levies_on, slippage_on
from tidecast.engine.money import MAX_UNITS, SHARE, UNIT, worth
from tidecast.engine.orders import BUY, SELL, Kind, Reason
from tidecast.engine.structs import Record
from tidecast.engine.tape import terms_of

Size = tuple[int, int]  # a quantity, and the Reason that it is no more


@lean
def whole_lots(quantity: int, lot: int, step: int) -> int:
    return quantity // step * step if quantity >= lot else 0


@lean
def tradable(quantity: int, held: int, lot: int, step: int) -> int:
    """`held` is what the order can close. Its odd remainder goes in one order, with any whole lots."""
    if quantity >= held:
        return held + whole_lots(quantity - held, lot, step)
    odd = held % step
    return max(whole_lots(quantity, lot, step), odd + whole_lots(quantity - odd, lot, step) if quantity >= odd else 0)


@lean
def closable(order: Record, position: Record) -> int:
    return int(max(-order.side * position.shares, 0))


@lean
def lots_for(order: Record, terms: Record) -> tuple[int, int]:
    """backtrader's percent sizers ask for fractions of a share."""
    fractional = terms.like_backtrader and terms.lot == SHARE and (order.quantity + order.filled) % SHARE
    return (1, 1) if fractional else (terms.lot, terms.step)


@lean
def permitted(books: Books, order: Record) -> Size:
    """By the market's rules."""
    tape, bar, column = books.tape, books.bar, order.column
    position, terms = books.positions[column], terms_of(tape, bar, column)
    held = closable(order, position)
    lot, step = lots_for(order, terms)
    quantity, reason = order.quantity, Reason.FILLED
    if held and position.locked and quantity > held - position.locked:
        held -= position.locked
        quantity, reason = held, Reason.T_PLUS_ONE
    elif quantity > held:
        if order.kind >= Kind.STOP_LOSS or (order.side == SELL and not books.shorting):
            quantity, reason = held, Reason.NOT_HELD
        elif order.side == SELL and not terms.shortable:
            quantity, reason = held, Reason.NO_BORROW
        elif not tape.members[bar - 1, column]:
            quantity, reason = held, Reason.NOT_MEMBER
    lots = tradable(quantity, held, lot, step)
    if (lots < quantity or not lots) and reason == Reason.FILLED:
        reason = Reason.ODD_LOT
    room = terms.volume_share * tape.volume[bar, column] * SHARE - position.traded + 0.5
    if room < lots:
        return tradable(int(max(room, 0.0)), held, lot, step), Reason.VOLUME.value
    return lots, reason.value


@lean
def bill(books: Books, order: Record, quantity: int) -> tuple[int, int, int]:
    """Commission, levies and slippage."""
    tape, bar, column = books.tape, books.bar, order.column
    terms, value = terms_of(tape, bar, column), worth(quantity, order.price)
    share_of_volume = (books.positions[column].traded + quantity) / SHARE / tape.volume[bar, column]
    return (
        commission_on(order, value, terms),
        levies_on(order, quantity, value, tape.levies[tape.eras[bar], tape.groups[column]]),
        slippage_on(order, quantity, share_of_volume, terms),
    )


@lean
def shortfall(books: Books, order: Record, quantity: int, held: int) -> Reason:
    """What the account lacks for `quantity`. It may always buy back what it has borrowed."""
    if order.side == BUY and quantity <= held:
        return Reason.FILLED
    costs = sum(bill(books, order, quantity))
    spent = order.side * worth(quantity, order.price) + costs
    if spent > max(books.cash, 0):
        return Reason.CASH
    gross, equity = books.gross + worth(quantity - 2 * held, order.price), books.cash + books.owed + books.net - costs
    return (
        Reason.LEVERAGE if books.shorting and quantity > held and gross > books.max_leverage * equity else Reason.FILLED
    )


@lean
def affordable(books: Books, order: Record, quantity: int, reason: int) -> Size:
    """Cuts what the order opens to the whole lots that cash and the leverage cap allow."""
    held = min(closable(order, books.positions[order.column]), quantity)
    lot, step = lots_for(order, terms_of(books.tape, books.bar, order.column))
    # More than this could be neither paid for nor counted.
    asked = min(quantity, held + int(min(MAX_UNITS / order.price * SHARE / UNIT, MAX_UNITS)))
    lack = shortfall(books, order, asked, held)
    if lack == Reason.FILLED:
        return quantity, reason
    enough, too_many = 0, (asked - held) // step
    # Most costs go by the share, so the answer is seldom more than a step from this. Strides double away from it.
    outlay = worth(asked, order.price) + sum(bill(books, order, asked))
    middle, stride = int((asked * min(books.cash / max(outlay, 1), 1.0) - held) / step), 1
    while too_many - enough > 1:
        middle = middle if enough < middle < too_many else (enough + too_many) // 2
        found = shortfall(books, order, held + middle * step, held)
        # Where there is cash for all, a part that lacks it is a sale too small to pay the minimum commission.
        if found == Reason.FILLED or (found == Reason.CASH and lack == Reason.LEVERAGE):
            enough, middle = middle, middle + stride
        else:
            too_many, middle = middle, middle - stride
        stride = min(2 * stride, too_many)
    quantity = held + whole_lots(enough * step, lot, step)
    # The minimum commission may be more than a few shares fetch.
    return quantity if quantity and shortfall(books, order, quantity, held) == Reason.FILLED else 0, lack.value


@lean
def revalue(books: Books, prices: np.ndarray, marks: np.ndarray) -> None:
    """For the leverage cap: the holdings at `prices`, or at `marks` where those are NaN."""
    books.net = books.gross = 0
    for column, position in enumerate(books.positions):
        value = worth(position.shares, marks[column] if np.isnan(prices[column]) else prices[column])
        books.net, books.gross = books.net + value, books.gross + abs(value)
