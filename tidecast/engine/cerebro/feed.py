"""A feed that cannot be read ahead, because no bar is in it until its day comes."""

import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.market.panel import Panel, carry_forward
from tidecast.market.rules import Floats


@dataclass
class Clock:
    """The day that the broker last settled. Every feed shows the one after it next."""

    day: int


class History(array):  # type: ignore[type-arg]
    """A line's values. Before the first there is NaN, where a plain array would wrap round to the newest."""

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return array.__getitem__(self, index)
        if index >= len(self):
            raise IndexError("that bar is in the future; [0] is today and [-1] the day before")
        return array.__getitem__(self, index) if index >= 0 else math.nan

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice) or index >= 0:
            array.__setitem__(self, index, value)


def family(holder: Any) -> Iterator[Any]:
    """A feed, strategy or indicator, and all the indicators inside it."""
    yield holder
    for indicator in holder.getindicators() if isinstance(holder, bt.LineIterator) else []:
        yield from family(indicator)


def guard(holder: Any) -> None:
    for member in family(holder):
        for line in member.lines:
            if isinstance(line, bt.LineBuffer):
                line.array = History("d", line.array)


class PanelFeed(bt.feed.DataBase):
    """One symbol in raw prices, from its listing on. A suspended day is a flat bar with no volume."""

    lines: Any = ("forecast", "last_forecast", "adj_close")

    def __init__(self, panel: Panel, forecasts: Floats, column: int, clock: Clock) -> None:
        self.column, self.clock = column, clock
        traded, close, scores = panel.traded[:, column], panel.last_close[:, column], forecasts[:, column]
        self.listing_day = int(np.argmax(traded))
        # Stamped at the end of the session, as by backtrader's CSV feeds, so that timers at any hour fire.
        epoch = bt.date2num(datetime(1970, 1, 1, 23, 59, 59, 999_990))
        prices = {name: getattr(panel, name)[:, column] for name in ("open", "high", "low")}
        values = {name: np.where(np.isnan(price), close, price) for name, price in prices.items()} | {
            "close": close,
            "adj_close": panel.adjusted_close[:, column],
            "volume": np.where(traded, panel.volume[:, column], 0),
            "openinterest": np.zeros(len(close)),
            "forecast": scores,
            "last_forecast": carry_forward(scores)[:, 0],
            "datetime": panel.dates.astype(float) + epoch,
        }
        self.bars = np.column_stack([values[name] for name in self.getlinealiases()])
        # An indicator on the forecast starts with the first forecast, and not with the first bar.
        for line in (self.lines.forecast, self.lines.last_forecast):
            line.updateminperiod(int(np.argmax(~np.isnan(scores[self.listing_day :]))) + 1)

    def start(self) -> None:
        super().start()
        self.buffers = list(self.lines.itersize())
        guard(self)

    def next(self, datamaster: Any = None, ticks: bool = True) -> bool:
        day = self.clock.day + 1
        if not self.listing_day <= day < len(self.bars):
            return False
        for line, value in zip(self.buffers, self.bars[day].tolist(), strict=True):
            # What line.forward(value) does, in a third of the time.
            line.array.append(value)
            line._idx += 1
            line.lencount += 1
        return True

    def _tick_fill(self, force: bool = False) -> None:
        """Only backtrader's own broker reads ticks."""
