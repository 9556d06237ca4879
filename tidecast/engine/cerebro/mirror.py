"""The ledger's entries, shown in backtrader's orders, positions and trades: in real shares, at the feed's prices."""

import math
from collections import namedtuple
from typing import Any

import backtrader as bt

from tidecast.engine.cerebro.feed import Feed
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import ENTRY, EXPLANATIONS, Kind, Reason

Entry = Any
as_entry = namedtuple("as_entry", list(ENTRY.names or ()))._make  # type: ignore[attr-defined]

UNFILLED = {
    Reason.CASH: bt.Order.Margin,
    Reason.LEVERAGE: bt.Order.Margin,
    Reason.EXPIRED: bt.Order.Expired,
    **dict.fromkeys([Reason.CANCELLED, Reason.LINKED, Reason.REPLACED], bt.Order.Canceled),
}


class Commission(bt.CommInfoBase):
    """Turns one feed's prices into money, for strategies, sizers and trades. The exchange does the charging."""

    def __init__(self, feed: Feed, rate: float) -> None:
        super().__init__()
        self.feed, self.p.commission = feed, rate

    def getsize(self, price: float, cash: float) -> int:
        return 0 if math.isnan(price) else int(cash // self.feed.raw(price))  # not listed yet

    def getvaluesize(self, size: float, price: float) -> float:
        return size * self.feed.raw(price)

    def getoperationcost(self, size: float, price: float) -> float:
        return self.getvaluesize(abs(size), price)

    def getvalue(self, position: Any, price: float) -> float:
        return self.getvaluesize(position.size, price)

    def _getcommission(self, size: float, price: float, pseudoexec: bool) -> float:
        return self.getoperationcost(size, price) * float(self.p.commission)

    def profitandloss(self, size: float, price: float, newprice: float) -> float:
        return size * (newprice - price) / self.feed.scale


def in_shares(units: int) -> float:
    return units / SHARE if units % SHARE else units // SHARE


def show_outcome(order: Any, position: Any, entry: Entry) -> None:
    reason = entry.reason
    order.info["reason"] = EXPLANATIONS[Reason.AMBIGUOUS if entry.ambiguous and not reason else reason]
    if entry.shares:
        show_fill(order, position, entry)
    if entry.done:
        # Completed also when cut, since nothing more will come of it.
        was_cut = order.executed.size and reason < Reason.DELISTED
        order.status = order.Completed if was_cut else UNFILLED.get(reason, order.Rejected)
        order.executed.dt = order.data.datetime[0]
    elif entry.shares:
        order.partial()


def show_fill(order: Any, position: Any, entry: Entry) -> None:
    size, price, info = in_shares(entry.shares), entry.price * order.data.scale, order.comminfo
    if abs(position.size + size) < 0.5 / SHARE:
        size = -position.size  # fractional units need not add up as floats
    entered, costs = position.price, (entry.fees + entry.slippage) / UNIT
    held, average, opened, closed = position.update(size, price, order.data.datetime.datetime())
    order.info["raw_price"] = entry.price
    order.execute(
        order.data.datetime[0],
        size,
        price,
        *(closed, info.getvaluesize(-closed, entered), costs * closed / size),
        *(opened, info.getvaluesize(opened, price), costs * opened / size),
        None,
        info.profitandloss(-closed, entered, price),
        held,
        average,
    )


def show_event(feed: Feed, position: Any, trades: list[Any], entry: Entry) -> None:
    """Each open trade takes its part, so that its profit stays what the ledger says."""
    before, cash = position.size, entry.cash / UNIT
    position.size = after = in_shares(round(before * SHARE) + entry.shares)
    for trade in trades:
        part = trade.size / before
        if entry.kind == Kind.BORROW_FEE:
            trade.commission -= part * cash
        else:
            # The adjusted price counts the payout as reinvested. This puts in its place what really came.
            cost_before, cost_after = (
                trade.price * size / feed._scales[bar] for size, bar in ((before, entry.bar - 1), (after, entry.bar))
            )
            trade.pnl += part * (cash + cost_after - cost_before)
            trade.size = after if part == 1 else part * after
        trade.pnlcomm = trade.pnl - trade.commission
