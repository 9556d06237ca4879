"""A backtrader broker with no rules of its own: it hands orders to the exchange, and reports back."""

from collections import defaultdict, deque
from typing import Any, NoReturn

import backtrader as bt
import numpy as np

from tidecast.engine.cerebro.feed import Clock
from tidecast.engine.exchange import run_session
from tidecast.engine.money import MAX_UNITS, UNIT
from tidecast.engine.orders import BUY, EXPLANATIONS, ORDER, SELL, Reason, Record, Records
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement, open_books
from tidecast.engine.tape import build_tape
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel


class Commission(bt.CommInfoBase):
    """For strategies and sizers to consult. The exchange does the charging."""

    def getsize(self, price: float, cash: float) -> int:
        return 0 if np.isnan(price) else int(cash // price)  # not listed yet


class ExchangeBroker(bt.BrokerBase):
    def __init__(self, panel: Panel, first: int, account: Account, clock: Clock) -> None:
        super().__init__()
        self.comminfo[None] = Commission(commission=account.commission, percabs=True)
        self.panel, self.first, self.clock = panel, first, clock
        self.tape = build_tape(panel, account)
        self.ex_dates = (self.tape.quotes["ex_ratio"] != 1).any(axis=1)
        self.balances, self.holdings = open_books(panel, account)
        self.startingcash = self.cash = self.value = account.cash
        self.positions: dict[Any, Any] = defaultdict(bt.Position)
        self.pending: list[Any] = []
        self.notifications: deque[Any] = deque()
        self.records = [np.zeros(0, ORDER)]

    def getcash(self) -> float:
        return self.cash

    def getvalue(self, datas: Any = None) -> float:
        if datas is None:
            return self.value
        return sum(self.positions[data].size * data.close[0] for data in datas if self.positions[data])

    def getposition(self, data: Any) -> Any:
        return self.positions[data]

    def get_orders_open(self, safe: bool = False) -> list[Any]:
        return [order for order in self.pending if order.alive()]

    def get_notification(self) -> Any:
        return self.notifications.popleft() if self.notifications else None

    def refuse_setting(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TidecastError("a strategy cannot change how the broker fills. Set cash and costs under [account].")

    get_cash, get_value = getcash, getvalue
    setcash = set_cash = add_cash = setcommission = addcommissioninfo = refuse_setting
    set_slippage_perc = set_slippage_fixed = set_filler = set_coc = set_coo = refuse_setting

    def buy(self, owner: Any, data: Any, **terms: Any) -> Any:
        return self.place(bt.BuyOrder, owner, data, **terms)

    def sell(self, owner: Any, data: Any, **terms: Any) -> Any:
        return self.place(bt.SellOrder, owner, data, **terms)

    def place(self, kind: Any, owner: Any, data: Any, size: float, **terms: Any) -> Any:
        if terms["exectype"] not in (None, bt.Order.Market) or any(terms[key] is not None for key in ("oco", "parent")):
            raise TidecastError("only market orders are supported: no limit, stop, bracket or OCO orders.")
        if not len(data) or not 0 < size < MAX_UNITS / UNIT:
            raise TidecastError(f"cannot order {size} of {data._name}. Check the size, and that len(data) > 0.")
        if data.listing_day + len(data) - 1 > self.clock.day:
            raise TidecastError("this order would fill on a bar that it has already seen. Do not use cheat=True.")
        order = kind(owner=owner, data=data, size=size, price=terms["price"], tradeid=terms["tradeid"])
        order.addinfo(**{key: value for key, value in terms.items() if not hasattr(order.p, key) and key != "plimit"})
        order.addcomminfo(self.getcommissioninfo(data))
        for step in (order.submit, order.accept) if self.clock.day >= self.first else (order.reject,):
            step(self)
            self.notifications.append(order.clone())
        if order.alive():
            self.pending.append(order)
        return order

    def cancel(self, order: Any) -> None:
        for own in self.get_orders_open():
            if own == order:
                own.cancel()
                self.notifications.append(own.clone())

    def next(self) -> None:
        day = self.clock.day = self.clock.day + 1
        if not self.first < day < len(self.balances):
            return
        orders, self.pending = self.pending, []
        records = np.array([record_of(order, day) for order in orders], ORDER)
        run_session(self.tape, day, records, self.balances, self.holdings)
        self.cash, self.value = (units / UNIT for units in self.balances[day].tolist())
        if self.ex_dates[day]:
            self.show_ex_dates(records)
        if orders:
            self.records.append(records)
            # Purchases first, so that a position never shows as short on the way.
            for order, record in sorted(zip(orders, records, strict=True), key=lambda pair: pair[0].issell()):
                if order.alive():
                    self.report(order, record)

    def show_ex_dates(self, records: Records) -> None:
        """Brings backtrader's positions and open trades to what the ledger held before today's fills."""
        shares = self.holdings["shares"].copy()
        np.subtract.at(shares, records["column"], records["side"] * records["filled"])
        for data, position in self.positions.items():
            ratio = self.tape.quotes["ex_ratio"][self.clock.day, data.column]
            if position and ratio != 1:
                before, after = position.size, in_shares(shares[data.column])
                position.size, position.price = after, position.price / ratio
                for trades in self.cerebro.runningstrats[0]._trades[data].values():
                    if trades and trades[-1].isopen:
                        trades[-1].size = trades[-1].size / before * after
                        trades[-1].price /= ratio

    def report(self, order: Any, record: Record) -> None:
        reason = Reason(record["reason"])
        order.addinfo(reason=EXPLANATIONS[reason])
        if record["filled"]:
            self.show_fill(order, record)
        elif reason == Reason.CASH:
            order.margin()
        else:
            order.reject(self)
        self.notifications.append(order.clone())

    def show_fill(self, order: Any, record: Record) -> None:
        position, price = self.positions[order.data], float(record["price"])
        size, costs = in_shares(record["side"] * record["filled"]), int(record["fees"] + record["slippage"]) / UNIT
        if abs(position.size + size) < 0.5 / UNIT:
            size = -position.size  # fractional units need not add up as floats
        # Each is a size, a value and a commission.
        opened = (size, size * price, costs) if size > 0 else (0, 0.0, 0.0)
        closed = (size, -size * position.price, costs) if size < 0 else (0, 0.0, 0.0)
        profit = -closed[0] * (price - position.price)
        held, average, _, _ = position.update(size, price)
        order.execute(order.data.datetime[0], size, price, *closed, *opened, None, profit, held, average)
        order.completed()  # also when cut, since nothing more will come of it

    def statement(self) -> Statement:
        return Statement(self.panel, self.first, self.balances, self.holdings, np.concatenate(self.records))


def record_of(order: Any, day: int) -> tuple[float, ...]:
    side, quantity = BUY if order.isbuy() else SELL, round(abs(order.size) * UNIT)
    reason = Reason.PENDING if order.alive() else Reason.CANCELLED
    return day, order.data.column, side, quantity, 0, 0, 0, 0, reason


def in_shares(units: int) -> float:
    return int(units) / UNIT if units % UNIT else int(units) // UNIT
