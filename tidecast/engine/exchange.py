"""The exchange, one bar at a time. Every way of running a strategy comes here."""

import numpy as np

from tidecast.compiled import inlined, lean
from tidecast.engine.blotter import are_rivals, end, follow_links, log, sweep, withdraw_market_orders
from tidecast.engine.books import Books, working
from tidecast.engine.exits import call_margin, guard, is_exit
from tidecast.engine.ledger import after_ex_date, book_delisting, book_ex_date, book_fill, mark_to_market, start_day
from tidecast.engine.matching import is_locked, match, match_after, trail
from tidecast.engine.money import worth
from tidecast.engine.orders import ASLEEP, BUY, CLOSE, INSIDE, MISSED, OPEN, SELL, Kind, Reason
from tidecast.engine.sizing import affordable, bill, closable, permitted, revalue
from tidecast.engine.structs import Record
from tidecast.engine.tape import quote_of, terms_of

# At the open and the close, what frees cash or margin goes first. Inside the bar it may have come last, and does.
REDUCING, SELLING, BUYING, OUTRANKED = range(4)


@inlined
def run_bar(books: Books) -> None:
    """Takes the account from one close to the next."""
    books.bar += 1
    tape, bar = books.tape, books.bar
    books.cash += books.balances[bar].arriving
    books.owed -= books.balances[bar].arriving
    if tape.ends_day[bar - 1]:
        start_day(books)
    while books.next_action < len(tape.actions) and tape.actions[books.next_action].bar <= bar:
        apply_action(books, tape.actions[books.next_action])
        books.next_action += 1

    if books.order_count or books.shorting:
        trade(books)
    else:
        mark_to_market(books)


@lean
def trade(books: Books) -> None:
    phase, called = OPEN if books.order_count and plan(books) else MISSED, False
    while True:
        if phase < MISSED:
            phase = work(books, phase)
            continue
        mark_to_market(books)
        if called or not (books.shorting and call_margin(books)):
            break
        phase, called = CLOSE, True
    if books.order_count:
        close_bar(books)


@lean
def apply_action(books: Books, action: Record) -> None:
    """Working orders keep their worth over an ex-date, so that no stop fires."""
    position, ends = books.positions[action.column], action.kind >= Kind.CASH_OUT
    position.delisted |= ends
    if action.bar < books.bar:
        return  # before the account opened
    if position.shares and ends:
        book_delisting(books, action)
    elif position.shares:
        book_ex_date(books, action)
    for order in working(books):
        if order.column == action.column and not ends:
            step = terms_of(books.tape, books.bar, order.column).step
            order.quantity = after_ex_date(order.quantity, action.shares, step)
            order.filled = after_ex_date(order.filled, action.shares, step)
            order.stop /= action.ratio
            order.limit /= action.ratio
            order.trail_amount /= action.ratio
            order.limit_offset /= action.ratio


@lean
def plan(books: Books) -> bool:
    """Ends the orders whose time is up, and finds when the others are due. Returns whether any is."""
    tape, bar, due = books.tape, books.bar, False
    for order in working(books):
        delisted = books.positions[order.column].delisted
        if not order.done and (delisted or order.until < tape.seconds[bar]):
            end(books, order, Reason.DELISTED.value if delisted else Reason.EXPIRED.value)
    for order in working(books):
        order.phase, order.touched, order.ambiguous = ASLEEP, False, False
        if order.wakes <= bar and not order.done:
            order.phase, order.price, order.touched = match(order, quote_of(tape, bar, order.column), tape, bar)
            due |= order.phase < MISSED
    return due


@lean
def work(books: Books, phase: int) -> int:
    """Fills what is due in `phase`, and wakes what waited for those fills. Returns the next phase with work in it."""
    tape, bar, first_entry = books.tape, books.bar, books.entry_count
    if books.shorting:
        revalue(books, tape.close[bar] if phase == CLOSE else tape.open[bar], tape.mark[bar])
    turns, turn = line_up(books, phase), REDUCING
    while turns >> turn:  # a `for` would be unrolled, and take seconds longer to compile
        for order in working(books):
            if order.phase == phase and order.turn == turn and not order.done:
                order.phase = MISSED
                execute(books, order, phase)
        turn += 1
    if books.stop_loss or books.trailing_stop or books.take_profit:
        for number in range(first_entry, books.entry_count):
            if books.journal[number].shares:
                guard(books, books.journal[number].column)

    following = MISSED
    for order in working(books):
        if order.phase == ASLEEP and order.wakes <= bar and not order.done:
            wake(books, order, phase)
        if not order.done:
            following = min(following, order.phase)
    return following


@lean
def line_up(books: Books, phase: int) -> int:
    """Gives each order that is due its turn, and returns the turns as bits."""
    positions, orders, turns = books.positions, working(books), 0
    for order in orders:
        positions[order.column].buying = False
    for order in orders:
        positions[order.column].buying |= order.phase == phase and order.side == BUY and not order.done
    for order in orders:
        if order.phase != phase or order.done:
            continue
        position = positions[order.column]
        reduces = order.quantity <= closable(order, position)
        order.turn = REDUCING if reduces else SELLING if order.side == SELL or position.shares < 0 else BUYING
        if phase == INSIDE:
            order.turn = BUYING - order.turn
        if order.side == SELL and not reduces and position.buying and not books.shorting:
            order.phase = ASLEEP  # until the purchase has been made
        elif phase == INSIDE and is_outranked(books, order):
            order.turn = OUTRANKED
        turns |= 1 << order.turn
    return turns


@lean
def is_outranked(books: Books, order: Record) -> bool:
    """Whether another order that the bar also reached has the first claim. If it cannot tell, the worse has."""
    tape, bar, outranked = books.tape, books.bar, False
    held, start = closable(order, books.positions[order.column]), tape.open[bar, order.column]
    for other in working(books):
        if other.phase != INSIDE or other.done or other.id == order.id:
            continue
        same = other.column == order.column
        both_sell = same and order.side == other.side == SELL and not books.shorting
        if not (are_rivals(order, other) or (both_sell and order.quantity + other.quantity > held)):
            continue
        if same and (order.price > start) == (other.price > start):
            outranked |= abs(other.price - start) < abs(order.price - start)
        else:
            ours = order.side * order.quantity * (tape.close[bar, order.column] - order.price)
            theirs = other.side * other.quantity * (tape.close[bar, other.column] - other.price)
            outranked |= theirs < ours
            order.ambiguous |= theirs >= ours
    return outranked


@lean
def wake(books: Books, order: Record, phase: int) -> None:
    tape, bar, position = books.tape, books.bar, books.positions[order.column]
    entry = position.last_price if position.traded else np.nan
    (due, order.price, order.touched), doubt = match_after(
        entry, phase, order, quote_of(tape, bar, order.column), tape, bar
    )
    order.phase, order.ambiguous = max(due, phase), doubt and not position.locked
    if order.ambiguous and due == MISSED:
        log(books, order, Reason.AMBIGUOUS.value, False)


@lean
def execute(books: Books, order: Record, phase: int) -> None:
    tape, bar, column = books.tape, books.bar, order.column
    if np.isnan(order.price):
        quantity, reason = 0, Reason.NO_TRADE.value
    elif is_locked(order, quote_of(tape, bar, column)):
        quantity, reason = 0, Reason.LIMIT_UP.value if order.side == BUY else Reason.LIMIT_DOWN.value
    else:
        quantity, reason = permitted(books, order)
    if quantity:
        quantity, reason = affordable(books, order, quantity, reason)
    if phase == INSIDE and Reason.CASH <= reason <= Reason.LEVERAGE and may_be_funded(books):
        reason = Reason.AMBIGUOUS.value
    if reason == Reason.T_PLUS_ONE:
        order.touched = False  # a stop cannot fire on shares that cannot be sold

    over = tape.ends_day[bar] and (order.for_day or (order.lapses and not order.filled + quantity))
    done = over or order.kind == Kind.MARGIN_CALL or not Reason.NO_TRADE <= reason <= Reason.AMBIGUOUS
    order.ambiguous = reason == Reason.AMBIGUOUS or (order.ambiguous and quantity > 0)
    if not (quantity or done or order.ambiguous or order.touched) and reason == order.obstacle:
        return
    entry = log(books, order, reason, done)
    if quantity:
        commission, levies, entry.slippage = bill(books, order, quantity)
        entry.shares, entry.price, entry.fees = order.side * quantity, order.price, commission + levies
        order.quantity, order.filled = order.quantity - quantity, order.filled + quantity
        order.value, order.commission = order.value + worth(quantity, order.price), order.commission + commission
        book_fill(books, entry, terms_of(tape, bar, column).t_plus_one)
        if is_exit(order):
            withdraw_market_orders(books, column, False)
    if order.linked and (quantity or done or order.touched):
        follow_links(books, order, quantity)


@lean
def may_be_funded(books: Books) -> bool:
    """Whether a position is still to be reduced inside this bar."""
    for order in working(books):
        if order.phase == INSIDE and not order.done and closable(order, books.positions[order.column]):
            return True
    return False


@lean
def close_bar(books: Books) -> None:
    tape, bar = books.tape, books.bar
    for order in working(books):
        books.positions[order.column].traded = 0
        if order.done:
            continue
        if order.kind <= Kind.CLOSE and order.obstacle:
            books.positions[order.column].market_order = order.id
        if order.for_day and tape.ends_day[bar]:
            end(books, order, Reason.EXPIRED.value)
        elif order.wakes <= bar and not order.triggered:
            if order.kind in (Kind.TRAILING.value, Kind.TRAILING_LIMIT.value, Kind.TRAILING_STOP.value):
                trail(order, tape.close[bar, order.column])
            order.triggered = order.touched
    sweep(books)
