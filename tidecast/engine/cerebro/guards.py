"""Lines that raise when they are read ahead, and a `next` that does not wait for late listings."""

import math
from array import array
from collections.abc import Iterator
from typing import Any

import backtrader as bt
import numpy as np
from backtrader.linebuffer import _LineForward

from tidecast.errors import TidecastError

FUTURE = "that bar is in the future; [0] is today and [-1] the day before"


class History(array):  # type: ignore[type-arg]
    """A line's values. Before the first there is NaN, where a plain array would wrap round to the newest."""

    lead = 0  # for a line such as close(1), how many of its last values are not yet known

    def __getitem__(self, index: Any) -> Any:
        is_slice = isinstance(index, slice)
        last = (index.stop or 0) - 1 if is_slice else index
        if last >= 0 and last >= len(self) - self.lead:
            raise IndexError(FUTURE)
        return array.__getitem__(self, index) if is_slice or index >= 0 else math.nan

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice) or index >= 0:
            array.__setitem__(self, index, value)


class Window(bt.LineBuffer):
    """A feed's line. It holds every bar, and shows those up to the feed's own, so that a new bar costs it nothing."""

    feed: Any
    values: "array[float]"

    def __getitem__(self, ago: int) -> float:
        if ago > 0:
            raise IndexError(FUTURE)
        place = self.feed.place + ago
        return self.values[place] if place >= 0 else math.nan

    def __setitem__(self, ago: int, value: float) -> None:
        shown: Any = memoryview(self.__dict__["values"])[: len(self)]  # a write is no use of a forecast
        shown[self.idx + ago] = value

    def __len__(self) -> int:
        return int(self.feed.place + 1)

    def get(self, ago: int = 0, size: int = 1) -> Any:
        if ago > 0:
            raise IndexError(FUTURE)
        stop = self.feed.place + ago + 1
        return self.values[stop - size : stop] if stop >= size else self.values[:0]

    def datetime(self, ago: int = 0, tz: Any = None, naive: bool = True) -> Any:
        return bt.num2date(self[ago], tz or self._tz, naive)

    def date(self, ago: int = 0, tz: Any = None, naive: bool = True) -> Any:
        return self.datetime(ago, tz, naive).date()

    def time(self, ago: int = 0, tz: Any = None, naive: bool = True) -> Any:
        return self.datetime(ago, tz, naive).time()

    def reset(self) -> None:
        """The feed does that."""

    idx = property(lambda self: self.feed.place)
    array = property(lambda self: memoryview(self.values)[: self.feed.place + 1])


class Unread(Window):
    """A line of forecasts, until its first use."""

    @property
    def values(self) -> "array[float]":
        self.__class__, self.feed.exchange.heeded = Window, True
        return self.values

    @values.setter
    def values(self, figures: "array[float]") -> None:
        self.__dict__["values"] = figures


def family(holder: Any) -> Iterator[Any]:
    """A feed, strategy or indicator, and all the indicators inside it."""
    yield holder
    for indicator in holder.getindicators() if isinstance(holder, bt.LineIterator) else []:
        yield from family(indicator)


def buffers(holder: Any) -> list[Any]:
    lines = (line for member in family(holder) for line in member.lines)
    return [line for line in lines if isinstance(line, bt.LineBuffer) and not isinstance(line, Window)]


def guard(holder: Any) -> None:
    lines = buffers(holder)
    for line in lines:
        line.array = History("d", line.array)
    for line in lines:
        if isinstance(line, _LineForward):
            for bound in (line, *line.bindings):
                bound.array.lead = line.ago


def release(holder: Any) -> None:
    """Once the run is over, plots may read what they like."""
    for line in buffers(holder):
        line.array = array("d", line.array)


def start_when_ready(strategy: Any, awaited: list[Any], broker: Any) -> None:
    """backtrader would wait for every feed, so that one late listing would silence the strategy."""
    periods = [
        (data, period)
        for data, period in zip(strategy.datas, strategy._minperiods, strict=True)
        if any(feed is (data.data if data._clone else data) for feed in awaited)
    ]
    began = None

    def bars_to_wait() -> int:
        nonlocal began
        if began is None and broker.bar >= broker.first and all(len(data) >= period for data, period in periods):
            began = broker.bar
        status = strategy._minperstatus = 1 if began is None else began - broker.bar
        return status

    strategy._getminperstatus = bars_to_wait


def check_averages(strategy: Any) -> None:
    for average in family(strategy):
        if isinstance(average, bt.ind.ExponentialSmoothing):
            inputs = np.isnan(average.data.lines[0].array[average.data._minperiod - 1 :])
            if (inputs[:-1] & ~inputs[1:]).any():
                raise TidecastError(
                    "An exponential average in the strategy met a day without a forecast, and had no value "
                    "from then on. Build it on data.last_forecast, which has no gaps."
                )
