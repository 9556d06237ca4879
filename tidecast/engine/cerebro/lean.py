"""Cerebro and its orders, without the work that only live feeds and its own broker need."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import backtrader as bt


class LeanCerebro(bt.Cerebro):
    """For our feeds alone, which share one clock. `after_bar` is called once the strategy has had each."""

    def __init__(self) -> None:
        super().__init__()
        self.p.stdstats = False
        self.addobserver(Purse, obsname="broker")  # of the default ones, the only one that analyzers read
        self.after_bar: Callable[[], object] = lambda: None

    def _runnext(self, strategies: list[Any]) -> None:
        (strategy,), broker, feeds = strategies, self.broker, self.datas
        advance, notifications = stepper_for(strategy), broker.notifications
        while broker.upcoming is not None and not self._event_stop:
            for feed in feeds:
                feed.next()
            stamp = broker.stamps.item(broker.upcoming)
            if self._timerscheat:
                self._check_timers(strategies, stamp, cheat=True)
            broker.next()
            while notifications:
                strategy._addnotification(notifications.popleft())
            if self._timers:
                self._check_timers(strategies, stamp)
            advance(stamp)
            self.after_bar()


def stepper_for(strategy: Any) -> Callable[[float], None]:
    """In place of its `_next`. It takes the time from us, and tells of each bar's cash only if anything listens."""
    (clock, *own_lines), indicators = strategy.lines.lines, strategy.getindicators()
    purse, *observers = strategy.getobservers()
    hooks = [
        getattr(type(strategy), name) is getattr(bt.Strategy, name) for name in ("notify_cashvalue", "notify_fund")
    ]
    watched = bool(not all(hooks) or observers or len(strategy.analyzers) or strategy._slave_analyzers)

    def step(stamp: float) -> None:
        append(clock, stamp)
        for line in own_lines:
            append(line, math.nan)
        for indicator in indicators:
            indicator._next()
        if watched or strategy._orderspending:
            strategy._notify()
        if (waiting := strategy._getminperstatus()) < 0:
            strategy.next()
        else:
            strategy.prenext() if waiting else strategy.nextstart()
        if watched:
            strategy._next_analyzers(waiting)
            strategy._next_observers(waiting)
        else:
            purse._next()
        if strategy._orderspending:
            strategy.clear()

    return step


class Purse(bt.observers.Broker):
    def _next(self) -> None:
        (cash, value), broker = self.lines.lines, self._owner.broker
        append(cash, broker.cash)
        append(value, broker.value)


def append(line: Any, value: float) -> None:
    """What `line.forward(value)` does, in a third of the time."""
    line.array.append(value)
    line._idx += 1
    line.lencount += 1


@cache
def defaults_of(kind: Any) -> dict[str, Any]:
    return dict(kind.params._getitems())


def new_order(kind: Any, terms: dict[str, Any]) -> Any:
    """As `kind(**terms)`, with each term also an attribute: backtrader finds them only after a failed lookup."""
    order, params, defaults = object.__new__(kind), object.__new__(kind.params), defaults_of(kind)
    info = {key: terms.pop(key) for key in terms.keys() - defaults.keys()}
    params.__dict__ = terms
    order.__dict__ = defaults | terms | {"p": params, "params": params}
    order.__init__()
    if info:
        order.info.update(info)
    return order


def snapshot(order: Any) -> Any:
    """As `order.clone()`, which goes through the pickle protocol."""
    order.executed.markpending()
    twin, executed = object.__new__(type(order)), object.__new__(type(order.executed))
    twin.__dict__, executed.__dict__ = vars(order) | {"executed": executed}, vars(order.executed).copy()
    return twin
