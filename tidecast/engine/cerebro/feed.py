"""A feed that cannot be read ahead."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import backtrader as bt
import numpy as np

from tidecast.engine.cerebro.guards import Unread, Window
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
        # Of the bar that it shows: its prices over the raw ones, and its number in the panel and in the lines.
        self.scale, self.bar, self.place = 1.0, -1, -1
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
        self.bar = self.place = -1
        for name in self.getlinealiases():
            setattr(self, name, line := getattr(self.lines, name))  # which saves a failed lookup at each use
            line.__class__, line.feed = Unread if name.endswith("forecast") else Window, self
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
            "last_forecast": carry_forward(scores[:, None])[:, 0],
            "sentiment": np.full(len(close), np.nan) if panel.sentiment is None else panel.sentiment[:, column],
            "member": members,
            "datetime": broker.stamps,
        }
        for name, figures in values.items():
            getattr(self, name).values = array("d", figures[self._shows].astype(float, copy=False).tobytes())
        self._scales_shown = array("d", np.where(self._shows, self._scales, 0).tobytes())

    def next(self, datamaster: Any = None, ticks: bool = True) -> bool:
        bar = self.exchange.upcoming
        if bar is None or not (scale := self._scales_shown[bar]):
            return False
        self.scale, self.bar = scale, bar
        self.place += 1
        return True

    def __len__(self) -> int:
        return self.place + 1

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
        adjusted = [(line := getattr(self, name), line[0]) for name in PRICES if len(self)]
        for line, price in adjusted:
            line[0] = self.raw(price)
        scale, self.scale = self.scale, 1.0
        try:
            yield
        finally:
            self.scale = scale
            for line, price in adjusted:
                line[0] = price
