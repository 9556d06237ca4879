"""Cash and shares, and the only code that changes them."""

from tidecast.compiled import inlined, lean
from tidecast.engine.books import Books, new_entry
from tidecast.engine.money import MAX_UNITS, SHARE, UNIT, worth
from tidecast.engine.orders import BUY, SELL, Kind
from tidecast.engine.structs import Record
from tidecast.engine.tape import terms_of
from tidecast.engine.tax_lots import accrue_tax, add_lot, tax_on_sale
from tidecast.errors import TidecastError
from tidecast.market.moments import DAY

TOO_RICH = (
    "The account passed 100 trillion, or a trillion shares, the most that the ledger holds. Such growth means that "
    "the scores saw the future, or that a price is wrong."
)


@lean
def post(books: Books, entry: Record) -> None:
    books.positions[entry.column].shares += entry.shares
    if entry.due == books.bar:
        books.cash += entry.cash
        return
    books.owed += entry.cash
    if entry.due < len(books.balances):
        books.balances[entry.due].arriving += entry.cash


@lean
def book_fill(books: Books, entry: Record, t_plus_one: bool) -> None:
    position, quantity = books.positions[entry.column], abs(entry.shares)
    closed = min(quantity, max(-entry.side * position.shares, 0))
    opened, kept = quantity - closed, abs(position.shares) - closed
    entry.cash = -entry.side * worth(quantity, entry.price) - entry.fees - entry.slippage
    if books.tracks_lots and entry.side == BUY and opened:
        add_lot(books, position, opened)
    if books.tracks_lots and entry.side == SELL and closed:
        entry.tax = min(tax_on_sale(books, position, closed), max(books.cash + entry.cash, 0))
        entry.fees += entry.tax
        entry.cash -= entry.tax
    if opened:
        position.price = (position.price * kept + entry.price * opened) / (kept + opened) if kept else entry.price
        position.locked += opened if t_plus_one else 0
    position.traded += quantity
    position.last_price = entry.price
    books.net += entry.side * worth(quantity, entry.price)
    books.gross += worth(opened - closed, entry.price)
    post(books, entry)


@lean
def after_ex_date(quantity: int, ratio: float, step: int) -> int:
    """In whole shares, unless it was in fractions before."""
    if ratio == 1:
        return quantity
    grain = min(step, SHARE)
    if quantity * ratio > MAX_UNITS:
        raise TidecastError(TOO_RICH)
    # A factor has few digits, and 2 may come as 1.9999999.
    return round(quantity * ratio) if quantity % grain else round(quantity * ratio / 100) * 100 // grain * grain


@lean
def book_ex_date(books: Books, action: Record) -> None:
    """What is less than a share is paid in cash. A short position pays what a long one gets, before tax."""
    position = books.positions[action.column]
    held, sign = abs(position.shares), BUY if position.shares > 0 else SELL
    shares = after_ex_date(held, action.shares, terms_of(books.tape, books.bar, action.column).step)
    fraction = worth(max(round(held * action.shares) - shares, 0), action.reference)
    entry = new_entry(books, action.column, action.kind)
    if sign == BUY:
        entry.tax, entry.due = worth(held, action.withheld), action.due
        accrue_tax(books, position, action)
    entry.shares, entry.cash = sign * (shares - held), sign * (worth(held, action.cash) + fraction) - entry.tax
    entry.price = action.reference
    position.price /= action.ratio
    post(books, entry)


@lean
def book_delisting(books: Books, action: Record) -> None:
    """A short position always pays the last close: writing it off would be a windfall."""
    position = books.positions[action.column]
    kind = action.kind if position.shares > 0 else Kind.CASH_OUT.value
    entry = new_entry(books, action.column, kind)
    entry.price = books.tape.mark[books.bar, action.column] if kind == Kind.CASH_OUT else 0.0
    entry.shares, entry.cash = -position.shares, worth(position.shares, entry.price)
    post(books, entry)


@inlined
def start_day(books: Books) -> None:
    """Frees yesterday's purchases, and charges for each night on which shares were borrowed."""
    tape, bar = books.tape, books.bar
    for column, position in enumerate(books.positions):
        position.locked = 0
        if position.shares < 0 and books.borrow_fee:
            nights = tape.seconds[bar] // DAY - tape.seconds[bar - 1] // DAY
            entry = new_entry(books, column, Kind.BORROW_FEE.value)
            entry.cash = worth(position.shares, tape.mark[bar - 1, column] * books.borrow_fee * nights / 365)
            post(books, entry)


@inlined
def mark_to_market(books: Books) -> None:
    balance, marks = books.balances[books.bar], books.tape.mark[books.bar]
    net = gross = 0
    for column, position in enumerate(books.positions):
        if position.shares:
            size = abs(position.shares)
            if size > MAX_UNITS or books.cash + gross + size * marks[column] * (UNIT / SHARE) > MAX_UNITS:
                raise TidecastError(TOO_RICH)
            value = worth(position.shares, marks[column])
            net, gross = net + value, gross + abs(value)
    books.net, books.gross = net, gross
    balance.cash, balance.equity = books.cash, books.cash + books.owed + net
