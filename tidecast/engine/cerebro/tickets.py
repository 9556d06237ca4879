"""backtrader's orders, as orders on the exchange."""

from datetime import datetime, timedelta
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.compiled import compiled, lean
from tidecast.engine.blotter import end, find, place, place_at_market
from tidecast.engine.books import Books
from tidecast.engine.exchange import run_bar
from tidecast.engine.money import MAX_UNITS, SHARE
from tidecast.engine.orders import NEVER, Kind, Reason
from tidecast.engine.tape import terms_of
from tidecast.errors import TidecastError

KINDS = {
    bt.Order.Market: Kind.MARKET,
    bt.Order.Close: Kind.CLOSE,
    bt.Order.Limit: Kind.LIMIT,
    bt.Order.Stop: Kind.STOP,
    bt.Order.StopLimit: Kind.STOP_LIMIT,
    bt.Order.StopTrail: Kind.TRAILING,
    bt.Order.StopTrailLimit: Kind.TRAILING_LIMIT,
}
Prices = tuple[float, ...]  # an order's stop, limit, limit_offset, trail_amount and trail_share


def check(order: Any) -> None:
    if order.exectype not in KINDS:
        raise TidecastError(f"exectype {order.exectype!r} is not supported. Use one such as bt.Order.Limit.")
    if not 0 < abs(order.size) < MAX_UNITS / SHARE:
        raise TidecastError(f"cannot order {abs(order.size)} of {order.data._name}. Check the size.")
    prices = order.price or 0, order.pricelimit or 0, order.trailamount or 0, order.trailpercent or 0
    if KINDS[order.exectype] >= Kind.LIMIT and not (np.isfinite(prices).all() and min(prices[2:]) >= 0):
        raise TidecastError(f"cannot order {order.data._name} at these prices: {prices}. Is an indicator not ready?")


def prices_of(order: Any) -> Prices:
    kind, created = KINDS[order.exectype], order.created
    if kind <= Kind.CLOSE:
        return np.nan, np.nan, np.nan, 0.0, 0.0
    stop = created.price if kind >= Kind.STOP else np.nan
    limits = {Kind.LIMIT: created.price, Kind.STOP_LIMIT: created.pricelimit, Kind.TRAILING_LIMIT: created.pricelimit}
    offset = order._limitoffset if kind == Kind.TRAILING_LIMIT else np.nan
    prices = stop, limits.get(kind, np.nan), offset, order.trailamount or 0
    return *(float(order.data.raw(price)) for price in prices), float(order.trailpercent or 0)


def lifetime_of(order: Any) -> tuple[int, bool]:
    """Its last moment, and whether it is a day order. A daily bar's is midnight, so all of its last date counts."""
    if order.p.valid is None:
        return NEVER, False
    if order.p.valid in (0, timedelta()):
        return NEVER, True
    return int((bt.num2date(order.valid) - datetime(1970, 1, 1)).total_seconds()), False


@compiled()
def send(
    books: Books,
    column: int,
    kind: int,
    change: int,
    prices: Prices,
    until: int,
    for_day: bool,
    parent: int,
    rival: int,
) -> int:
    """Returns the order's id. `parent` and `rival` are ids, or 0."""
    at_market = kind <= Kind.CLOSE and not parent
    order = place_at_market(books, column, kind, change) if at_market else place(books, column, kind, change)
    order.stop, order.limit, order.limit_offset, order.trail_amount, order.trail_share = prices
    order.until, order.for_day = until, for_day
    order.lapses &= until == NEVER and not terms_of(books.tape, books.bar, column).like_backtrader
    if parent:
        order.parent, order.linked, order.wakes = parent, True, NEVER
        books.orders[find(books, parent)].linked = True
    if find(books, rival) >= 0:
        other = books.orders[find(books, rival)]
        order.group, order.linked, other.linked = other.group, True, True
    return int(order.id)


@compiled()
def withdraw(books: Books, number: int) -> None:
    end(books, books.orders[find(books, number)], Reason.CANCELLED.value)


@lean
def settle_to(books: Books, bar: int) -> tuple[int, int, int]:
    """That bar's cash and equity, and the length of the journal."""
    if books.bar < bar:
        run_bar(books)
    return books.balances[bar].cash, books.balances[bar].equity, books.entry_count
