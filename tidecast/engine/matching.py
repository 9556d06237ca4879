"""When in a bar an order would fill, and at what price. A bar shows four prices, and not the path between them."""

import numpy as np

from tidecast.compiled import lean
from tidecast.engine.orders import BUY, CLOSE, INSIDE, MISSED, OPEN, Kind
from tidecast.engine.structs import Record
from tidecast.engine.tape import Quote, Tape, terms_of

Plan = tuple[int, float, bool]  # the phase, the price, and whether a stop was touched


@lean
def on_tick(price: float, up: bool, tape: Tape, bar: int, column: int) -> float:
    for highest, tick in tape.ticks[tape.eras[bar], tape.groups[column]]:
        if price <= highest:
            ticks = np.ceil(price / tick - 0.01) if up else np.floor(price / tick + 0.01)
            return float(round(ticks * tick, 6)) if tick else price
    return price


@lean
def beyond(side: int, price: float, level: float) -> bool:
    """Whether `price` is worse for that side than `level`: higher, for a purchase. False if either is NaN."""
    return side * price > side * level


@lean
def match(order: Record, quote: Quote, tape: Tape, bar: int) -> Plan:
    if order.kind == Kind.CLOSE:
        return CLOSE if tape.ends_day[bar] else MISSED, quote.close, False
    if order.kind == Kind.MARGIN_CALL:
        return CLOSE, quote.close, False
    side, column = order.side, order.column
    phase, price = (CLOSE, quote.close) if quote.at_close else (OPEN, quote.open)
    stop, limit = np.nan if order.triggered else order.stop, order.limit
    if np.isnan(stop) and np.isnan(limit):
        return phase, price, False
    if np.isnan(price):
        return MISSED, price, False

    # Adjusted prices are off the ticks, and so may their orders be.
    if abs(on_tick(quote.close, True, tape, bar, column) / quote.close - 1) < 1e-6:
        stop, limit = on_tick(stop, side == BUY, tape, bar, column), on_tick(limit, side != BUY, tape, bar, column)
    best, worst = (quote.low, quote.high) if side == BUY else (quote.high, quote.low)
    if beyond(side, stop, quote.open):
        if beyond(side, stop, worst):
            return MISSED, price, False
        price = quote.close if quote.blind and beyond(side, quote.close, stop) else stop
        if not beyond(side, price, limit):
            return INSIDE, price, True
        comes_back = (quote.open > quote.close) == (side == BUY) and not beyond(side, quote.close, limit)
        return INSIDE if comes_back else MISSED, limit, True

    touched = not np.isnan(stop)
    if not (beyond(side, quote.open, limit) or beyond(side, price, limit)):
        return phase, price, touched
    # On a mere touch, those ahead in the queue may take it all. At the price limit, the other side queues.
    in_demand = side * best <= side * (quote.floor if side == BUY else quote.ceiling)
    touch_fills = in_demand or terms_of(tape, bar, column).like_backtrader
    reached = not beyond(side, best, limit) if touch_fills else beyond(side, limit, best)
    return INSIDE if reached else MISSED, min(max(limit, quote.low), quote.high), touched


@lean
def match_after(entry: float, phase: int, order: Record, quote: Quote, tape: Tape, bar: int) -> tuple[Plan, bool]:
    """For an exit whose entry filled in this very bar, and whether the outcome is in doubt.

    An extreme may have come before the entry. A stop is taken to have been hit by it, and a target not.
    """
    if phase == OPEN or np.isnan(entry):
        return match(order, quote, tape, bar), False
    high, low = (quote.high, quote.low) if phase == INSIDE else (entry, entry)
    sure_high = high if entry > quote.open else max(entry, quote.close)
    sure_low = low if entry < quote.open else min(entry, quote.close)
    bounds = quote.close, quote.floor, quote.ceiling, False, quote.blind
    possible = match(order, Quote(entry, high, low, *bounds), tape, bar)
    certain = match(order, Quote(entry, sure_high, sure_low, *bounds), tape, bar)
    return certain if np.isnan(order.stop) else possible, (possible[0] == MISSED) != (certain[0] == MISSED)


@lean
def is_locked(order: Record, quote: Quote) -> bool:
    """At the price limit there is only a queue. A limit order that waits in it fills if the lock breaks."""
    bound, best = (quote.ceiling, quote.low) if order.side == BUY else (quote.floor, quote.high)
    waits = not np.isnan(order.limit) and not order.touched
    return bool(order.side * (best if waits else order.price) >= order.side * bound)


@lean
def trail(order: Record, price: float) -> None:
    """A trailing stop only ever tightens."""
    stop = price + order.side * (order.trail_amount or price * order.trail_share)
    if order.side * stop < order.side * order.stop:
        order.stop, order.limit = stop, stop - order.limit_offset
