"""Runs a user's `backtrader.Strategy`."""

from collections.abc import Callable
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.engine.cerebro.broker import ExchangeBroker
from tidecast.engine.cerebro.feed import Clock, PanelFeed, family, guard
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.progress import progress_bar
from tidecast.usercode import describe_failure, user_frames


def parameters_of(strategy: Any) -> list[str]:
    if not (isinstance(strategy, type) and issubclass(strategy, bt.Strategy)):
        raise TidecastError(f"{strategy!r} is not a strategy. Derive it from backtrader.Strategy.")
    return list(strategy.params._getkeys())  # type: ignore[attr-defined]


class Supervisor(bt.Analyzer):
    """Guards the strategy's indicators, and says when `next` begins."""

    def __init__(self, first: int, scored: list[int], clock: Clock, advance: Callable[[], None]) -> None:
        self.first, self.scored, self.clock, self.advance = first, scored, clock, advance

    def start(self) -> None:
        strategy = self.strategy
        guard(strategy)
        # backtrader would wait for every feed, so that one late listing would silence the strategy.
        ready = max(self.first, *(strategy.datas[i].listing_day + strategy._minperiods[i] - 1 for i in self.scored))

        def bars_to_wait() -> int:
            strategy._minperstatus = ready - self.clock.day
            return int(strategy._minperstatus)

        strategy._getminperstatus = bars_to_wait

    def next(self) -> None:
        self.advance()

    def stop(self) -> None:
        for average in family(self.strategy):
            if isinstance(average, bt.ind.ExponentialSmoothing):
                inputs = np.isnan(average.data.lines[0].array[average.data._minperiod - 1 :])
                if (inputs[:-1] & ~inputs[1:]).any():
                    raise TidecastError(
                        "An exponential average in the strategy met a day without a forecast, and had no value "
                        "from then on. Build it on data.last_forecast, which has no gaps."
                    )


def run_backtrader(
    strategy: type, parameters: dict[str, Any], panel: Panel, forecasts: Floats, first: int, account: Account
) -> Statement:
    """Bars before day `first` only warm up the indicators."""
    start = int(np.argmax(panel.traded.any(axis=1)))
    clock = Clock(start - 1)
    cerebro = bt.Cerebro(preload=False, runonce=False, stdstats=False)
    cerebro.broker = broker = ExchangeBroker(panel, first, account, clock)
    for column, symbol in enumerate(panel.symbols):
        cerebro.adddata(PanelFeed(panel, forecasts, column, clock), name=symbol)
    cerebro.addstrategy(strategy, **parameters)
    scored = np.flatnonzero(~np.isnan(forecasts[first])).tolist()
    with progress_bar(f"Running {strategy.__name__}", len(panel.dates) - start) as advance:
        cerebro.addanalyzer(Supervisor, first, scored, clock, advance)
        try:
            cerebro.run()
        except Exception as error:
            raise explain(error, panel, clock.day) from error
    if clock.day < len(panel.dates) - 1:
        raise TidecastError("the strategy stopped Cerebro before the last bar. Set data.end instead.")
    return broker.statement()


def explain(error: Exception, panel: Panel, day: int) -> TidecastError:
    """backtrader's indicators fail far from the line that built them, so say when, and the likely cause."""
    lines = [describe_failure(error)]
    if 0 <= day < len(panel.dates):
        lines.append(f"This was on {panel.dates[day]}.")
        unlisted = np.isnan(panel.last_close[day])
        if isinstance(error, ZeroDivisionError) and not user_frames(error):
            lines.append("An indicator met flat prices, as in a suspension. Give it safediv=True.")
        elif isinstance(error, ValueError) and unlisted.any():
            lines.append(f"{panel.symbols[np.argmax(unlisted)]} had not listed yet: skip a feed while len(data) == 0.")
    return TidecastError("\n".join(lines))
