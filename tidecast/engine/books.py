"""An account's whole state: cash, positions, working orders and the journal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from tidecast.compiled import compiled, lean
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import ENTRY, ORDER, Kind
from tidecast.engine.settings import Account
from tidecast.engine.structs import Index, Record, Records, doubled, record, shared
from tidecast.engine.tape import Tape, build_tape
from tidecast.engine.terms import Schedule
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.symbols import spelled

BALANCE = record(cash=int, equity=int, arriving=int)
POSITION = record(
    shares=int,  # negative when short
    locked=int,  # opened today, under T+1
    price=float,  # the mean entry
    delisted=bool,
    market_order=int,  # the id of the newest, or of one that is held up
    oldest_lot=int,
    newest_lot=int,
    # In this bar.
    traded=int,
    last_price=float,
    buying=bool,
)
LOT = record(shares=float, month_day=int, tax_within_month=float, tax_within_year=float, next=int)


@dataclass
class Books:
    tape: Final[Tape]
    shorting: Final[bool]
    borrow_fee: Final[float]
    max_leverage: Final[float]
    tracks_lots: Final[bool]  # only dividend tax needs them
    balances: Final[Records]  # (bar,)
    positions: Final[Records]  # (symbol,)
    bar: Index  # the last one settled
    cash: int
    orders: Records  # in order of id
    journal: Records
    lots: Records  # from 1, so that 0 means none
    order_count: Index = 0
    entry_count: Index = 0
    lot_count: int = 1
    last_id: int = 0
    next_action: Index = 0
    owed: int = 0  # dividends not yet paid
    # Holdings at the prices of the phase being worked, while there is a leverage cap to keep.
    net: int = 0
    gross: int = 0
    # The exits that guard every position; 0 for none.
    stop_loss: float = 0.0
    trailing_stop: float = 0.0
    take_profit: float = 0.0


class Opening(NamedTuple):
    """What an account has when its books are opened."""

    cash: int
    positions: Records
    lots: Records
    journal: Records
    orders: Records = np.zeros(0, ORDER)
    owed: Sequence[tuple[int, int]] = ()  # dividends: the bar that each arrives on, and its cash
    last_id: int = 0
    exits: tuple[float, ...] = (0.0, 0.0, 0.0)


def first_opening(panel: Panel, account: Account, first: int) -> Opening:
    """A holding counts as bought long ago, at the last close."""
    count = len(account.holdings)
    if account.cash < 1 and not count:
        raise TidecastError("The account has nothing to trade with. Raise account.cash, or give account.holdings.")
    positions, lots, journal = (
        np.zeros(len(panel.instruments), POSITION),
        np.zeros(count + 1, LOT),
        np.zeros(count, ENTRY),
    )
    for number, (name, shares) in enumerate(account.holdings.items(), 1):
        symbol = spelled(name, panel.market)
        if symbol not in panel.symbols or np.isnan(
            price := panel.last_close[first, column := panel.symbols.index(symbol)]
        ):
            raise TidecastError(f"account.holdings: {name} has no bar by {panel.dates[first]}. Add it to the data.")
        if positions["shares"][column]:
            raise TidecastError(f"account.holdings has {symbol} twice. Give its shares once.")
        units, lots["shares"][number] = round(shares * SHARE), shares
        positions[["shares", "price", "oldest_lot", "newest_lot"]][column] = units, price, number, number
        fields = ["bar", "due", "column", "kind", "shares", "price"]
        journal[fields][number - 1] = first, first, column, Kind.OPENING, units, price
    return Opening(round(account.cash * UNIT), positions, lots, journal)


class Office:
    """Opens an account at the close of bar `first`, and lets Python see the parts of its books that never move."""

    def __init__(self, panel: Panel, account: Account, first: int, opening: Opening | None = None) -> None:
        self.panel, self.account, self.first = panel, account, first
        self.schedule = Schedule(panel, account)
        tape = build_tape(panel, self.schedule, account)
        # A dividend may be declared after the last of the bars that a paper account has seen.
        taxed = opening or tape.actions["tax_within_month"].any() or tape.actions["tax_within_year"].any()
        cash, self.positions, lots, journal, orders, owed, last_id, exits = opening or first_opening(
            panel, account, first
        )
        self.balances = np.zeros(len(panel.dates), BALANCE)
        self.balances["cash"][: first + 1] = cash
        self.balances["equity"][: first + 1] = cash + sum(
            round(size * price * UNIT / SHARE) for size, price in journal[["shares", "price"]].tolist()
        )
        for bar, amount in owed:
            self.balances["arriving"][bar : bar + 1] += amount
        self.books = shared(
            Books(
                shared(tape),
                account.shorting,
                float(account.borrow_fee),
                float(account.max_leverage),
                bool(taxed),
                self.balances,
                self.positions,
                first,
                cash,
                orders=with_room(orders),
                journal=with_room(journal),
                lots=with_room(lots),
                order_count=len(orders),
                entry_count=len(journal),
                lot_count=len(lots),
                last_id=last_id,
                owed=sum(amount for _, amount in owed),
                stop_loss=exits[0],
                trailing_stop=exits[1],
                take_profit=exits[2],
            )
        )


def with_room(records: Records) -> Records:
    larger = np.zeros(len(records) + 64, records.dtype)
    larger[: len(records)] = records
    return larger


@compiled()
def grow_journal(books: Books) -> None:
    books.journal = doubled(books.journal)


@lean
def new_entry(books: Books, column: int, kind: int) -> Record:
    """To be filled in before the next one is made, since the journal moves as it grows."""
    if books.entry_count == len(books.journal):
        grow_journal(books)
    entry = books.journal[books.entry_count]
    entry.bar, entry.due, entry.column, entry.kind = books.bar, books.bar, column, kind
    books.entry_count += 1
    return entry


@compiled()
def entries(books: Books, since: int) -> Records:
    return books.journal[since : books.entry_count]


@compiled(inline="always")
def working(books: Books) -> Records:
    """With any that have ended during this bar."""
    return books.orders[: books.order_count]


@compiled()
def loose_ends(books: Books) -> tuple[Records, int, tuple[float, float, float]]:
    """The rest of what the next opening needs."""
    return books.lots, books.last_id, (books.stop_loss, books.trailing_stop, books.take_profit)
