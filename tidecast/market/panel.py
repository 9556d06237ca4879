"""Daily bars of many symbols on one calendar."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tidecast.market.rules import BOARDS, SESSIONS, Dates, Floats, Mask
from tidecast.market.symbols import Instrument, Market

RECENT_BARS = 60


@dataclass(frozen=True)
class Panel:
    """Arrays are (date, symbol), with symbols in sorted order. Prices are raw, and NaN unless `traded`."""

    dates: Dates
    instruments: tuple[Instrument, ...]
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    factor: Floats  # price x factor is back-adjusted, so that later ex-dates change nothing earlier
    reference: Floats  # the previous close, ex-dividend: what the price limits hang on
    is_st: Mask
    listed: Mask  # from a symbol's first bar to its last row. Hindsight: for the benchmark only
    has_ex_dates: Mask  # (symbol,): whether the data tells of dividends and splits

    @property
    def symbols(self) -> list[str]:
        return [instrument.symbol for instrument in self.instruments]

    @property
    def market(self) -> Market:
        return self.instruments[0].market

    @property
    def simulated(self) -> bool:
        return any(instrument.simulated for instrument in self.instruments)

    @cached_property
    def traded(self) -> Mask:
        """False on unlisted and suspended days."""
        return np.asarray(~np.isnan(self.close))

    @cached_property
    def last_close(self) -> Floats:
        return carry_forward(self.close)

    @cached_property
    def adjusted_close(self) -> Floats:
        """Carried over days without trade."""
        return self.last_close * self.factor

    @cached_property
    def fills_at_close(self) -> Mask:
        """Where the open is no price that anyone traded at: missing, out of range, or tied to the last close."""
        stale = np.zeros_like(self.traded)
        for column, instrument in enumerate(self.instruments):
            days = np.flatnonzero(self.traded[:, column])
            close = self.close[days, column]
            # An index opens before most of its stocks do, so its gaps must be larger to be believed.
            least_gap = 0.15 if instrument.board == "index" else 0.03
            stale[days, column] = stale_opens(self.open[days, column], close, least_gap)
        return stale | (self.open > self.high) | (self.open < self.low)

    @cached_property
    def fill_price(self) -> Floats:
        """What an order from the day before pays."""
        return np.where(self.fills_at_close, self.close, self.open)

    @cached_property
    def locks(self) -> tuple[Mask, Mask]:
        """Where the fill price is at the lower limit, and where at the upper."""
        down, up = np.zeros_like(self.traded), np.zeros_like(self.traded)
        for column, instrument in enumerate(self.instruments):
            board = BOARDS[instrument.board]
            if board.limits:
                lowest, highest = board.price_limits(self.dates, self.reference[:, column], self.is_st[:, column])
                down[:, column] = self.fill_price[:, column] < lowest + board.tick / 100
                up[:, column] = self.fill_price[:, column] > highest - board.tick / 100
        return down, up

    def forward_returns(self, horizon: int) -> Floats:
        """The return that a decision after bar t can earn: from the fill at t+1 to the one at t+1+horizon."""
        adjusted = self.fill_price * self.factor
        returns = np.full_like(adjusted, np.nan)
        returns[: -1 - horizon] = adjusted[1 + horizon :] / adjusted[1:-horizon] - 1
        return returns

    @cached_property
    def bars_a_year(self) -> int:
        """The market's trading days, unless the bars plainly come weekly, monthly or at weekends too."""
        usual = SESSIONS[self.market].days_a_year
        gaps = np.diff(self.dates).astype(float)
        weekly = len(gaps) > 2 and np.median(gaps) > 4
        every_day = len(gaps) > usual and gaps.mean() < 1.2
        return max(1, round(365.25 / float(gaps.mean()))) if weekly or every_day else usual


def carry_forward(values: Floats) -> Floats:
    return np.ascontiguousarray(pd.DataFrame(values).ffill())


def trailing_sum(values: Floats | Mask, length: int) -> Floats:
    """Over each entry and those before it, `length` in all, or as many as there are."""
    sums = np.cumsum(values, dtype=float)
    sums[length:] -= sums[:-length].copy()
    return sums


def stale_opens(opens: Floats, closes: Floats, least_gap: float) -> Mask:
    """Judged by what is known at each open."""
    missing = np.isnan(opens)
    gaps = np.abs(np.where(missing[1:], closes[1:], opens[1:]) / closes[:-1] - 1)
    earlier_moves = np.append(0, np.abs(closes[1:] / closes[:-1] - 1))[:-1]
    seen = np.minimum(np.arange(1, len(closes)), RECENT_BARS)
    # A cheap stock opens unchanged on up to three days in four, and still gaps when there is news.
    copies = (gaps == 0) & (trailing_sum(gaps == 0, RECENT_BARS) >= 0.9 * seen)
    faint = trailing_sum(gaps, RECENT_BARS) < least_gap * trailing_sum(earlier_moves, RECENT_BARS)
    return np.asarray(missing | np.append(False, copies | (faint & (seen >= 20))))
