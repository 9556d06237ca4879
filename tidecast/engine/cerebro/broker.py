"""A backtrader broker with no rules of its own: it hands orders to the exchange, and reports back."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import backtrader as bt
import numpy as np

from tidecast.compiled import direct
from tidecast.engine.books import Office, entries
from tidecast.engine.cerebro import guards, tickets
from tidecast.engine.cerebro.feed import Feed, stamps
from tidecast.engine.cerebro.lean import new_order, snapshot
from tidecast.engine.cerebro.mirror import Commission, Entry, as_entry, in_shares, show_event, show_outcome
from tidecast.engine.exchange import run_bar
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import Kind
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement, draw_up
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats


class Broker(bt.BrokerBase):
    """Bars before bar `first` only warm up the indicators. `tidecast.make_broker` makes one from a config."""

    endless = False  # whether more bars will follow the panel's last
    heeded = False  # whether any strategy has read a forecast

    def __init__(self, panel: Panel, account: Account, forecasts: Floats, first: int) -> None:
        super().__init__()
        self.panel, self.account, self.forecasts, self.first = panel, account, forecasts, first
        self.symbols, self.stamps = panel.symbols, stamps(panel)
        self.lacks_members: list[bool] = np.asarray(~panel.members.all(axis=1)).tolist()
        self.startingcash = self.cash = self.value = account.cash
        self.positions: dict[Any, Any] = defaultdict(bt.Position)
        self.running, self.bar = False, -1

    def statement(self) -> Statement:
        """After a run: its equity, orders, fills and events, as tables."""
        return replace(draw_up(self.office, max(self.bar, self.first)), heeded=self.heeded)

    # Settings

    def change(self, **settings: float) -> None:
        if self.running:
            raise TidecastError("a strategy cannot change how the broker fills. Set cash and costs under [account].")
        self.account = Account.model_validate(dict(self.account) | settings)
        self.startingcash = self.cash = self.value = self.account.cash

    def setcash(self, cash: float) -> None:
        self.change(cash=cash)

    def setcommission(self, commission: float = 0.0, **terms: Any) -> None:
        if any(value != {"percabs": True, "stocklike": True, "mult": 1}.get(key) for key, value in terms.items()):
            self.refuse_setting()
        self.change(commission=commission)

    def set_slippage_perc(self, perc: float, **terms: Any) -> None:
        self.change(slippage=perc)

    def refuse_setting(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TidecastError("the exchange's rules decide how orders fill. Set cash and costs under [account].")

    set_cash = setcash
    add_cash = addcommissioninfo = set_slippage_fixed = set_filler = set_coc = set_coo = refuse_setting
    set_fundmode = set_shortcash = set_checksubmit = add_order_history = set_fund_history = refuse_setting

    # What strategies ask

    def getcash(self) -> float:
        return self.cash

    def getvalue(self, datas: Any = None) -> float:
        if datas is None:
            return self.value
        return sum(self.positions[data].size * data.raw_close[0] for data in datas if self.positions[data])

    get_cash, get_value = getcash, getvalue

    @property
    def fundshares(self) -> float:
        return self.startingcash / 100

    @property
    def fundvalue(self) -> float:
        return self.value / self.fundshares

    get_fundshares, get_fundvalue = fundshares.fget, fundvalue.fget  # type: ignore[attr-defined]

    def getposition(self, data: Any) -> Any:
        return self.positions[data]

    def get_orders_open(self, safe: bool = False) -> list[Any]:
        return [order.clone() if safe else order for order in self.working.values()]

    def get_notification(self) -> Any:
        return self.notifications.popleft() if self.notifications else None

    # Orders

    def buy(self, owner: Any, data: Any, size: float, **terms: Any) -> Any:
        return self.submit(self.draft(bt.BuyOrder, owner, data, size, **terms))

    def sell(self, owner: Any, data: Any, size: float, **terms: Any) -> Any:
        return self.submit(self.draft(bt.SellOrder, owner, data, size, **terms))

    def draft(self, kind: Any, owner: Any, data: Any, size: float, plimit: Any = None, **terms: Any) -> Any:
        if not isinstance(data, Feed):
            raise TidecastError("a resampled feed is only for reading. Place the order on the feed that it came from.")
        if not len(data):
            raise TidecastError(f"cannot order {size} of {data._name}, which has not listed. Wait for len(data) > 0.")
        if data.bar > self.bar:
            raise TidecastError("this order would fill on a bar that it has already seen. Do not use cheat=True.")
        order = new_order(kind, terms | {"owner": owner, "data": data, "size": size, "pricelimit": plimit})
        order.addcomminfo(self.getcommissioninfo(data))
        self.owners[data.column] = owner
        return order

    def submit(self, order: Any) -> Any:
        """The orders of a bracket wait for the one that has `transmit`."""
        tickets.check(order)
        bracket = (order.parent or order).ref
        self.held_back[bracket].append(order)
        for part in self.held_back.pop(bracket) if order.transmit else []:
            self.send(part)
        return order

    def send(self, order: Any) -> None:
        parent = self.numbers.get(order.parent.ref, 0) if order.parent else 0
        orphaned = order.parent and not parent and not order.parent.executed.size
        number = 0 if self.bar < self.first or orphaned else self.place(order, parent)
        (order.submit if number else order.reject)(self)
        self.notifications.append(snapshot(order))
        if number:
            self.working[number], self.numbers[order.ref] = order, number
            self.catch_up(order.data.column)

    def place(self, order: Any, parent: int) -> int:
        """Returns the exchange's id."""
        return tickets.send(
            self.office.books,
            order.data.column,
            int(tickets.KINDS[order.exectype]),
            round(order.size * SHARE) or (1 if order.isbuy() else -1),
            tickets.prices_of(order),
            *tickets.lifetime_of(order),
            parent,
            self.numbers.get(order.oco.ref, 0) if order.oco else 0,
        )

    def cancel(self, order: Any) -> None:
        if order is not None and order.ref in self.numbers:
            self.withdraw(self.numbers[order.ref])
            self.catch_up(order.data.column)

    def withdraw(self, number: int) -> None:
        tickets.withdraw(self.office.books, number)

    def catch_up(self, column: int = -1) -> None:
        """Shows backtrader the journal's new entries, after a bar or after an order on `column`."""
        news = entries(self.office.books, self.seen).tolist()
        self.seen += len(news)
        self.show(map(as_entry, news))

    def show(self, news: Iterable[Entry]) -> None:
        for entry in news:
            feed = self.feeds[entry.column]
            if Kind.MARGIN_CALL < entry.kind < Kind.CASH_OUT:
                open_trades = [
                    t[-1] for s in self.cerebro.runningstrats for t in s._trades[feed].values() if t and t[-1].isopen
                ]
                show_event(feed, self.positions[feed], open_trades, entry)
            elif entry.order in self.working:
                self.report(self.working[entry.order], entry)
            elif entry.shares:
                # The account's own doing, such as a margin call or a delisting.
                kind, owner = bt.BuyOrder if entry.shares > 0 else bt.SellOrder, self.owners.get(entry.column)
                self.report(self.draft(kind, owner, feed, in_shares(abs(entry.shares))), entry._replace(done=True))

    def report(self, order: Any, entry: Entry) -> None:
        show_outcome(order, self.positions[order.data], entry)
        if entry.done and self.working.pop(entry.order, None):
            del self.numbers[order.ref]
        if entry.done or entry.shares:
            self.notifications.append(snapshot(order))

    # The run

    def open_office(self) -> Office:
        office = Office(self.panel, self.account, self.first)
        self.cash, self.value = self.account.cash, office.balances["equity"][0] / UNIT
        self.startingcash = self.value
        return office

    def held(self) -> Any:
        return self.office.positions["shares"] != 0

    def start(self) -> None:
        self.feeds = own_feeds(self)
        self.office = self.open_office()
        self.settle_to = direct(tickets.settle_to, self.office.books, 0)
        self.comminfo.update({feed._name: Commission(feed, self.account.commission) for feed in self.feeds.values()})
        self.positions.clear()
        self.working: dict[int, Any] = {}  # by the exchange's id
        self.numbers: dict[int, int] = {}  # that id, by backtrader's ref
        self.held_back: dict[int, list[Any]] = defaultdict(list)
        self.owners: dict[int, Any] = {}  # who last ordered each column
        self.notifications: deque[Any] = deque()
        self.on_idle_bar: Callable[[], None] = lambda: None  # one for which no feed has a row
        self.bars = iter(np.flatnonzero(np.any([feed._shows for feed in self.feeds.values()], axis=0)).tolist())
        self.running, self.seen, self.bar, self.upcoming = True, 0, -1, next(self.bars, None)

    def next(self) -> None:
        if self.upcoming is None:
            return
        if self.bar < 0:
            self.supervise()
        working = self.working.values() if self.working else ()
        for order in working:
            if order.status == order.Submitted:
                order.accept(self)
                self.notifications.append(snapshot(order))
        self.settle(self.upcoming)
        self.upcoming = next(self.bars, None)
        for order in working:
            if order.exectype >= order.StopTrail and not order.parent:
                order.trailadjust(order.data.close[0])  # for those who read order.created.price
        if self.lacks_members[self.bar]:
            for column in np.flatnonzero(self.held() > self.panel.members[self.bar]).tolist():
                if self.feeds[column].bar == self.bar:
                    self.feeds[column].forecast[0] = self.forecasts[self.bar, column]  # held, though out of the index

    def settle(self, last: int) -> None:
        before, self.bar, books = self.bar, last, self.office.books
        if last > before + 1:
            for _ in range(max(before, self.first) + 1, last):
                run_bar(books)
                self.on_idle_bar()
        cash, equity, count = self.settle_to(books, last)
        self.cash, self.value = cash / UNIT, equity / UNIT
        if count > self.seen and last >= self.first:
            self.catch_up()

    def supervise(self) -> None:
        """Cerebro makes the strategies after it has started the broker."""
        scored = ~np.isnan(self.forecasts[self.first])
        begun = [feed for feed in self.feeds.values() if feed._shows[: max(self.first, self.upcoming or 0) + 1].any()]
        for data in self.cerebro.datas:
            guards.guard(data)
        for strategy in self.cerebro.runningstrats:
            guards.guard(strategy)
            guards.start_when_ready(strategy, [feed for feed in begun if scored[feed.column]] or begun, self)
            strategy.getsizing = partial(size_in_shares, strategy)

    def stop(self) -> None:
        if self.upcoming is None:
            self.settle(len(self.stamps) - 1)  # a delisting may follow the last bar
        self.running = False
        for holder in (*self.cerebro.datas, *self.cerebro.runningstrats):
            guards.release(holder)
        for strategy in self.cerebro.runningstrats:
            guards.check_averages(strategy)


def size_in_shares(strategy: Any, data: Any = None, isbuy: bool = True) -> Any:
    feed = strategy.data if data is None else data
    with feed.in_raw_prices() if isinstance(feed, Feed) else nullcontext():
        return type(strategy).getsizing(strategy, data, isbuy)


def own_feeds(broker: Broker) -> dict[int, Feed]:
    """By column. Anything that would move Cerebro's clock apart from the exchange's is refused."""
    cerebro = broker.cerebro
    feeds: dict[int, Feed] = {}
    if cerebro.p.exactbars or cerebro.p.oldsync or cerebro.p.lookahead or cerebro.p.cheat_on_open:
        raise TidecastError("Cerebro's exactbars, oldsync, lookahead and cheat_on_open are not supported. Remove them.")
    for data in cerebro.datas:
        source = data.data if data._clone else data
        if not isinstance(source, Feed) or source.exchange is not broker:
            raise TidecastError(
                "The broker trades only its own feeds. Put the bars in data.bars, and use tidecast.Feed."
            )
        if source._filters or not any(source is other for other in cerebro.datas):
            raise TidecastError("A feed takes no filter. To resample one, call adddata on it and then resampledata.")
        if feeds.setdefault(source.column, source) is not source:
            raise TidecastError(f"There are two feeds of {source._name}. Add each symbol once.")
    return feeds
