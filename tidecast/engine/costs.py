"""Commission, taxes and slippage."""

import numpy as np

from tidecast.compiled import lean
from tidecast.engine.money import BILLION, SHARE, UNIT, share_of, worth
from tidecast.engine.orders import SELL
from tidecast.engine.structs import Record, Records


@lean
def commission_on(order: Record, value: int, terms: Record) -> int:
    """The minimum is for the whole order, however many fills it takes."""
    due = share_of(order.value + value, terms.commission, terms.fee_step, False)
    return int(max(due, terms.min_commission) - order.commission)


@lean
def levies_on(order: Record, quantity: int, value: int, levies: Records) -> int:
    total = 0
    for levy in levies:
        if levy.step and (order.side == SELL or not levy.sales_only):
            base = quantity // (SHARE // UNIT) if levy.per_share else value
            total += min(max(share_of(base, levy.rate, levy.step, levy.up), levy.least), levy.most)
    return total


@lean
def slippage_on(order: Record, quantity: int, share_of_volume: float, terms: Record) -> int:
    """It never takes a fill past its limit price."""
    rate = terms.slippage + (terms.impact * np.sqrt(min(share_of_volume, 1.0)) if share_of_volume > 0 else 0.0)
    if not np.isnan(order.limit):
        rate = min(rate, max(order.side * (order.limit / order.price - 1), 0.0))
    return share_of(worth(quantity, order.price), round(rate * BILLION), terms.fee_step, False)
