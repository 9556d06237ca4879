"""An account's whole state: cash, positions, working orders and the journal."""

from dataclasses import dataclass

import numpy as np

from tidecast.compiled import compiled
from tidecast.engine.money import UNIT
from tidecast.engine.orders import ENTRY, ORDER
from tidecast.engine.settings import Account
from tidecast.engine.structs import Record, Records, doubled, record, shared
from tidecast.engine.tape import Tape, build_tape
from tidecast.engine.terms import Schedule
from tidecast.market.panel import Panel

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
    tape: Tape
    shorting: bool
    borrow_fee: float
    max_leverage: float
    tracks_lots: bool  # only dividend tax needs them
    balances: Records  # (bar,)
    positions: Records  # (symbol,)
    bar: int  # the last one settled
    cash: int
    orders: Records  # in order of id
    journal: Records
    lots: Records  # from 1, so that 0 means none
    order_count: int = 0
    entry_count: int = 0
    lot_count: int = 1
    last_id: int = 0
    next_action: int = 0
    owed: int = 0  # dividends not yet paid
    # Holdings at the prices of the phase being worked, while there is a leverage cap to keep.
    net: int = 0
    gross: int = 0
    # The exits that guard every position; 0 for none.
    stop_loss: float = 0.0
    trailing_stop: float = 0.0
    take_profit: float = 0.0


class Office:
    """Opens an account at the close of bar `first`, and lets Python see the parts of its books that never move."""

    def __init__(self, panel: Panel, account: Account, first: int) -> None:
        self.panel, self.account, self.first = panel, account, first
        self.schedule = Schedule(panel, account)
        tape = build_tape(panel, self.schedule, account)
        self.balances, self.positions = np.zeros(len(panel.dates), BALANCE), np.zeros(len(panel.instruments), POSITION)
        self.balances["cash"] = self.balances["equity"] = cash = round(account.cash * UNIT)
        self.books = shared(
            Books(
                shared(tape),
                account.shorting,
                float(account.borrow_fee),
                float(account.max_leverage),
                bool(tape.actions["tax_within_month"].any() or tape.actions["tax_within_year"].any()),
                self.balances,
                self.positions,
                first,
                cash,
                orders=np.zeros(16, ORDER),
                journal=np.zeros(256, ENTRY),
                lots=np.zeros(16, LOT),
            )
        )


@compiled()
def new_entry(books: Books, column: int, kind: int) -> Record:
    """To be filled in before the next one is made, since the journal moves as it grows."""
    if books.entry_count == len(books.journal):
        books.journal = doubled(books.journal)
    entry = books.journal[books.entry_count]
    entry.bar, entry.due, entry.column, entry.kind = books.bar, books.bar, column, kind
    books.entry_count += 1
    return entry


@compiled()
def entries(books: Books, since: int) -> Records:
    return books.journal[since : books.entry_count]


@compiled()
def working(books: Books) -> Records:
    """With any that have ended during this bar."""
    return books.orders[: books.order_count]
