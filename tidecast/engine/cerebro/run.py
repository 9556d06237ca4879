"""Runs a strategy under Cerebro: a user's `backtrader.Strategy`, or any `decide` inside one."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.engine.cerebro.broker import Broker
from tidecast.engine.cerebro.feed import Feed
from tidecast.engine.cerebro.lean import LeanCerebro
from tidecast.engine.cerebro.settings import Backtrader
from tidecast.engine.loop import stepper
from tidecast.errors import TidecastError, suggest
from tidecast.garbage import rare_collections
from tidecast.market.panel import Panel
from tidecast.progress import progress_bar
from tidecast.usercode import describe_failure, user_frames

TIMEFRAMES = {name.lower(): number for number, name in enumerate(bt.TimeFrame.Names) if name}


class Targets(bt.Strategy):
    """Runs the strategy `follow`, such as `tidecast.TopK(k=5)`, with the same fills as outside Cerebro."""

    params: Any = (("follow", None),)

    def start(self) -> None:
        broker = self.broker
        if not isinstance(broker, Broker) or len(broker.feeds) < len(broker.symbols):
            raise TidecastError("Targets needs Tidecast's broker, and a feed for each of its symbols.")
        self.decide = stepper(self.p.follow.policy(len(broker.symbols)), broker.office, broker.forecasts)
        broker.on_idle_bar, broker.heeded = self.decide, True

    def next(self) -> None:
        if self.broker.bar + 1 < len(self.broker.stamps):
            self.decide()


def is_strategy(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, bt.Strategy)


def parameters_of(kind: Any) -> list[str]:
    return list(kind.params._getkeys())


def assemble(strategy: Any, parameters: dict[str, Any], broker: Broker, settings: Backtrader) -> Any:
    if strategy.next_open is not bt.Strategy.next_open:
        raise TidecastError("next_open would trade at an open that it has seen. Move its orders to next.")
    cerebro = LeanCerebro()
    cerebro.broker = broker
    for symbol in broker.symbols:
        cerebro.adddata(Feed(broker, symbol))
    cerebro.addstrategy(strategy, **parameters)
    if settings.sizer:
        add(cerebro.addsizer, settings.sizer, bt.Sizer, bt.sizers, strategy)
    for analyzer in settings.analyzers:
        add(cerebro.addanalyzer, analyzer, bt.Analyzer, bt.analyzers, strategy)
    return cerebro


def run_backtrader(strategy: Any, parameters: dict[str, Any], broker: Broker, settings: Backtrader) -> dict[str, Any]:
    """Returns what each analyzer found."""
    cerebro = assemble(strategy, parameters, broker, settings)
    with progress_bar(f"Running {strategy.__name__}", len(broker.stamps)) as advance, rare_collections():
        cerebro.after_bar = advance
        try:
            (ran,) = cerebro.run()
        except Exception as error:
            raise explain(error, broker.panel, broker.bar) from error
    if broker.upcoming is not None:
        raise TidecastError("the strategy stopped Cerebro before the last bar. Set data.end instead.")
    return {name: as_json(found.get_analysis()) for name, found in ran.analyzers.getitems()}


def add(adder: Callable[..., None], table: Mapping[str, Any], base: type, library: Any, strategy: type) -> None:
    """A name is that of a class in the strategy's file, or in backtrader."""
    near = vars(library) | getattr(sys.modules.get(strategy.__module__), "__dict__", {})
    kinds = {name: kind for name, kind in near.items() if isinstance(kind, type) and issubclass(kind, base)}
    parameters = dict(table)
    name = parameters.pop("name")
    kind = kinds.get(name, name)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise TidecastError(f"[backtrader] names no {base.__name__.lower()} with {name}. {suggest(str(name), kinds)}")
    for key in sorted(parameters.keys() - {"_name", *parameters_of(kind)}):
        raise TidecastError(f"[backtrader]: {kind.__name__} has no param {key}. {suggest(key, parameters_of(kind))}")
    if isinstance(unit := parameters.get("timeframe"), str):
        if unit.lower() not in TIMEFRAMES:
            raise TidecastError(f"[backtrader]: {kind.__name__} has no timeframe {unit}. {suggest(unit, TIMEFRAMES)}")
        parameters["timeframe"] = TIMEFRAMES[unit.lower()]
    adder(kind, **parameters)


def as_json(found: Any) -> Any:
    if isinstance(found, Mapping):
        return {str(key): as_json(value) for key, value in found.items()}
    if isinstance(found, list | tuple):
        return [as_json(value) for value in found]
    if isinstance(found, float):
        return found if np.isfinite(found) else None
    return found if found is None or isinstance(found, int | str) else str(found)


def explain(error: Exception, panel: Panel, bar: int) -> TidecastError:
    """backtrader's indicators fail far from the line that built them, so say when, and the likely cause."""
    if isinstance(error, TidecastError) and error.__cause__:
        return error
    lines = [describe_failure(error)]
    if bar >= 0:
        lines.append(f"This was on {panel.dates[bar]}.")
        unlisted = np.isnan(panel.last_close[bar])
        if isinstance(error, ZeroDivisionError) and not user_frames(error):
            lines.append("An indicator met flat prices, as in a suspension. Give it safediv=True.")
        elif isinstance(error, ValueError) and unlisted.any():
            lines.append(f"{panel.symbols[np.argmax(unlisted)]} had not listed yet: skip a feed while len(data) == 0.")
    return TidecastError("\n".join(lines))
