"""A feed that cannot be read ahead, because no bar is in it until its time comes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel, carry_forward
from tidecast.market.rules import Floats
from tidecast.market.symbols import identify

PRICES = ("open", "high", "low", "close")


def stamps(panel: Panel) -> Floats:
    """Daily bars are stamped at the end of the day, as by backtrader's CSV feeds, so that any timer fires."""
    if not panel.intraday:
        return np.asarray(panel.dates.astype(float) + bt.date2num(datetime(1970, 1, 1, 23, 59, 59, 999_990)))
    return np.asarray(
        panel.days.astype(float)
        + bt.date2num(datetime(1970, 1, 1))
        + (panel.dates - panel.days) / np.timedelta64(1, "D")
    )


class Feed(bt.feed.DataBase):
    """One of a broker's symbols, with a bar for each of its rows. A suspended one is flat, with no volume.

    Prices are the raw ones at the start of the test, and from there run on through ex-dates without a jump.
    """

    lines: Any = ("forecast", "last_forecast", "sentiment", "raw_close", "member")

    def __init__(self, broker: Any, symbol: str) -> None:
        panel: Panel = broker.panel
        try:
            self.column = column = panel.symbols.index(identify(symbol, panel.market).symbol)
        except ValueError:
            raise TidecastError(f"The broker's bars have no {symbol}. {suggest(symbol, panel.symbols)}") from None
        self.exchange, self._name = broker, panel.symbols[column]
        self.scale, self.bar = 1.0, -1  # of the bar that it shows: its prices over the raw ones, and its number
        self.survey()

        if panel.intraday:
            clock = panel.dates - panel.days
            self.p.sessionstart, self.p.sessionend = (
                (datetime.min + time.item()).time() for time in (clock.min(), clock.max())
            )
            seconds = int(np.diff(panel.dates).min().astype(int))
            unit = (bt.TimeFrame.Seconds, seconds) if seconds % 60 else (bt.TimeFrame.Minutes, seconds // 60)
            self.p.timeframe, self.p.compression = unit
        # An indicator on the forecast starts with the first forecast, and not with the first bar.
        for line in (self.lines.forecast, self.lines.last_forecast):
            line.updateminperiod(int(np.argmax(~np.isnan(broker.forecasts[self._shows, column]))) + 1)

    def survey(self) -> None:
        broker, column = self.exchange, self.column
        self._shows = broker.panel.has_row[:, column] & ~np.isnan(broker.panel.last_close[:, column])
        factor = broker.panel.factor[:, column]
        self._scales = factor / factor[max(broker.first, np.argmax(self._shows))]

    def islive(self) -> bool:
        """So that Cerebro neither preloads it nor computes indicators ahead."""
        return True

    def start(self) -> None:
        super().start()
        if self.getenvironment().broker is not self.exchange:
            raise TidecastError(f"The feed {self._name} needs the broker that it was made from, as cerebro.broker.")
        self._buffers, self.bar = list(self.lines.itersize()), -1
        self.tabulate()

    def tabulate(self) -> None:
        broker, column = self.exchange, self.column
        panel, scores = broker.panel, broker.forecasts[:, column]
        close, members = panel.last_close[:, column], panel.members[:, column]
        prices = {name: getattr(panel, name)[:, column] for name in PRICES}
        values = {name: np.where(np.isnan(price), close, price) * self._scales for name, price in prices.items()} | {
            "raw_close": close,
            "volume": np.where(panel.traded[:, column], panel.volume[:, column], 0),
            "openinterest": np.zeros(len(close)),
            "forecast": np.where(members, scores, np.nan),
            "last_forecast": carry_forward(scores)[:, 0],
            "sentiment": np.full(len(close), np.nan) if panel.sentiment is None else panel.sentiment[:, column],
            "member": members,
            "datetime": broker.stamps,
        }
        self._bars = np.column_stack([*(values[name] for name in self.getlinealiases()), self._scales])

    def next(self, datamaster: Any = None, ticks: bool = True) -> bool:
        bar = self.exchange.upcoming
        if bar is None or not self._shows[bar]:
            return False
        *values, self.scale = self._bars[bar].tolist()
        self.bar = bar
        for line, value in zip(self._buffers, values, strict=True):
            # What line.forward(value) does, in a third of the time.
            line.array.append(value)
            line._idx += 1
            line.lencount += 1
        return True

    def buflen(self) -> int:
        """As if every bar to come had trade, so that `len(data) == data.buflen()` still marks the last."""
        return len(self) + len(self._shows) - 1 - int(self.exchange.bar) + int(self.exchange.endless)

    def _tick_fill(self, force: bool = False) -> None:
        """Only backtrader's own broker reads ticks."""

    def raw(self, price: float) -> float:
        return price if self.scale == 1 else round(price / self.scale, 9)

    @contextmanager
    def in_raw_prices(self) -> Iterator[None]:
        """Today's, for a sizer, which divides cash by a price to get shares."""
        adjusted = [(line := getattr(self.lines, name), line[0]) for name in PRICES]
        for line, price in adjusted:
            line.array[line.idx] = self.raw(price)
        scale, self.scale = self.scale, 1.0
        try:
            yield
        finally:
            self.scale = scale
            for line, price in adjusted:
                line.array[line.idx] = price
