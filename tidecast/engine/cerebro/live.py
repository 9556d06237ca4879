"""Keeps a backtrader strategy running from one step of a paper account to the next.

It is first shown the journal, bar by bar, to bring back its state. There its orders change nothing: each stands for
the journalled one that is like it, or is rejected.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.engine.books import Office, entries
from tidecast.engine.cerebro import tickets
from tidecast.engine.cerebro.broker import Broker
from tidecast.engine.cerebro.feed import stamps
from tidecast.engine.cerebro.mirror import Entry
from tidecast.engine.cerebro.run import assemble, explain
from tidecast.engine.cerebro.settings import Backtrader
from tidecast.engine.money import UNIT
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats


@dataclass
class Step:
    """One bar of the journal."""

    cash: int
    equity: int
    settled: list[Entry] = field(default_factory=list)
    decided: list[Entry] = field(default_factory=list)
    # The ids of those placed, by column, kind and side.
    orders: dict[tuple[int, int, int], list[int]] = field(default_factory=lambda: defaultdict(list))


class Dismissed(BaseException):
    """Unwinds Cerebro without calling the strategy's `stop`: its run is not over."""


class PaperBroker(Broker):
    """It settles nothing. On the panel's last bar, orders go to `office`."""

    endless = True

    def __init__(self, panel: Panel, forecasts: Floats, steps: dict[int, Step], office: Office) -> None:
        super().__init__(panel, office.account, forecasts, min(steps))
        self.steps, self.office = steps, office
        self.cash, self.value = steps[self.first].cash / UNIT, steps[self.first].equity / UNIT
        self.startingcash = self.value
        self.unshown: list[Entry] = []

    @property
    def live(self) -> bool:
        return self.bar == len(self.stamps) - 1

    def open_office(self) -> Office:
        return self.office

    def start(self) -> None:
        super().start()
        self.seen = len(entries(self.office.books, 0))  # the steps show those

    def extend(self, panel: Panel, forecasts: Floats, step: Step, office: Office) -> None:
        self.panel, self.forecasts, self.stamps, self.office = panel, forecasts, stamps(panel), office
        self.steps[len(self.stamps) - 1], self.seen = step, len(entries(office.books, 0))
        self.lacks_members.append(not panel.members[-1].all())
        for feed in self.feeds.values():
            feed.survey()
            feed.tabulate()
        self.upcoming = len(self.stamps) - 1 if any(feed._shows[-1] for feed in self.feeds.values()) else None

    def settle(self, last: int) -> None:
        passed, self.bar = range(max(self.bar + 1, self.first), last + 1), last
        for step in map(self.steps.pop, passed):
            self.cash, self.value = step.cash / UNIT, step.equity / UNIT
            self.show(self.unshown + step.settled)
            self.unshown, self.placed = step.decided, step.orders

    def held(self) -> Any:
        return np.array([bool(self.positions[self.feeds[column]].size) for column in range(len(self.symbols))])

    def place(self, order: Any, parent: int) -> int:
        if self.live:
            return super().place(order, parent)
        alike = self.placed[order.data.column, tickets.KINDS[order.exectype], 1 if order.isbuy() else -1]
        return alike.pop(0) if alike else 0

    def withdraw(self, number: int) -> None:
        if self.live:
            super().withdraw(number)

    def catch_up(self, column: int = -1) -> None:
        if self.live:
            super().catch_up()
        else:
            self.show([entry for entry in self.unshown if entry.column == column])
            self.unshown = [entry for entry in self.unshown if entry.column != column]


class Running:
    """Cerebro owns its loop, so it runs on a thread, and waits there between bars. The two never work at once."""

    def __init__(self, strategy: Any, parameters: dict[str, Any], broker: PaperBroker, settings: Backtrader) -> None:
        self.broker, self.cerebro = broker, assemble(strategy, parameters, broker, settings)
        self.cerebro.after_bar = self.wait_for_more
        self.goes_on: SimpleQueue[bool] = SimpleQueue()
        self.outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        threading.Thread(target=self.run, daemon=True).start()
        self.wait()

    def run(self) -> None:
        try:
            self.cerebro.run()
            raise bt.errors.BacktraderError("the strategy stopped Cerebro. To stop trading, place no orders.")
        except Dismissed:
            pass
        except Exception as error:
            self.outcomes.put(error)

    def wait_for_more(self) -> None:
        if self.broker.upcoming is None:
            self.outcomes.put(None)
            if not self.goes_on.get():
                raise Dismissed

    def wait(self) -> None:
        if error := self.outcomes.get():
            raise explain(error, self.broker.panel, self.broker.bar) from error

    def decide(self, panel: Panel, forecasts: Floats, step: Step, office: Office) -> None:
        self.broker.extend(panel, forecasts, step, office)
        if self.broker.upcoming is not None:
            self.goes_on.put(True)
            self.wait()

    def close(self) -> None:
        self.goes_on.put(False)
