"""Bars of many symbols on one calendar."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tidecast.market.limits import OFF_TICK_SLACK, newly_listed, price_limits, ticks_at
from tidecast.market.moments import in_unit
from tidecast.market.rules import SESSIONS, Dates, Floats, Mask, Rulebook
from tidecast.market.symbols import Instrument, Market

RECENT_BARS = 60
ENOUGH_BARS = 20
SAME_PRICE = 1e-5  # a hundredth of the finest tick that has a limit
PAST_LIMIT = 0.01  # of the reference: further than rounding or adjustment would put a price
SUSPECT_JUMP = 1.8  # from one close to the next: more likely a split or a wrong price than news

# A row of the user's actions table, for each share held before the bar that it falls on.
DECLARED = np.dtype(
    [
        ("bar", np.int64),
        ("column", np.int64),
        ("shares", np.float64),
        ("cash", np.float64),
        ("taxable", np.float64),  # the cash, and bonus shares at par
        ("paid", "datetime64[D]"),
    ]
)


@dataclass(frozen=True)
class Panel:
    """Arrays are (bar, symbol), with symbols in sorted order. Prices are raw, and NaN unless `traded`."""

    dates: Dates  # days; or for intraday bars seconds, on the exchange's clock
    instruments: tuple[Instrument, ...]
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats  # in shares
    factor: Floats  # price x factor is back-adjusted, so that later ex-dates change nothing earlier
    reference: Floats  # the previous day's close, ex-dividend: what the price limits hang on
    is_st: Mask
    has_row: Mask  # traded, or marked as suspended
    members: Mask  # of the index, as known at each bar
    has_ex_dates: Mask  # (symbol,): whether the data tells of dividends and splits
    rules: Rulebook
    declared: NDArray[np.void]
    extras: dict[str, Floats] = field(default_factory=dict)  # the user's own columns
    sentiment: Floats | None = None  # of the news that each bar's decision is the first to see; NaN where none
    notes: list[str] = field(default_factory=list)  # on what was left out or assumed in reading
    jumps: tuple[tuple[int, str], ...] = ()  # the bar and symbol of each move like a split's, with no ex-date
    adjusted: frozenset[str] = frozenset()  # the symbols whose prices are known not to be raw
    raw: frozenset[str] = frozenset()  # the stocks whose prices are known to be

    @property
    def symbols(self) -> list[str]:
        return [instrument.symbol for instrument in self.instruments]

    @property
    def columns(self) -> dict[str, int]:
        return {symbol: column for column, symbol in enumerate(self.symbols)}

    @property
    def market(self) -> Market:
        return self.instruments[0].market

    @property
    def simulated(self) -> bool:
        return any(instrument.simulated for instrument in self.instruments)

    @property
    def intraday(self) -> bool:
        return is_intraday(self.dates)

    @cached_property
    def days(self) -> Dates:
        return in_unit(self.dates, "D")

    @cached_property
    def day_starts(self) -> NDArray[np.intp]:
        """The first bar of each day."""
        days = self.days.view(np.int64)
        return np.append(0, np.flatnonzero(days[1:] != days[:-1]) + 1)

    @cached_property
    def ends_day(self) -> Mask:
        """The last bar of all ends its day if it is as late as the day before ended."""
        ends, lasts = np.zeros(len(self.dates), bool), np.append(self.day_starts[1:], len(self.dates)) - 1
        ends[lasts] = True
        if self.intraday:
            clock = self.dates[lasts] - self.days[lasts]
            ends[-1] = len(clock) > 1 and clock[-1] >= clock[-2]
        return ends

    @cached_property
    def traded(self) -> Mask:
        """False on unlisted and suspended days."""
        return np.asarray(~np.isnan(self.close))

    @cached_property
    def listed(self) -> Mask:
        """From a symbol's first bar to its last row. Hindsight: for the analysis only."""
        return np.asarray(np.logical_or.accumulate(self.traded) & np.logical_or.accumulate(self.has_row[::-1])[::-1])

    @cached_property
    def last_close(self) -> Floats:
        return carry_forward(self.close)

    @cached_property
    def adjusted_close(self) -> Floats:
        """Carried over days without trade."""
        return self.last_close if (self.factor == 1).all() else self.last_close * self.factor

    @cached_property
    def ex_ratios(self) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        """The bar and column of each ex-date, and the previous close over the reference price."""
        steps = (self.factor[1:] > self.factor[:-1]) | (self.factor[1:] < self.factor[:-1])
        bars, columns = np.divmod(np.flatnonzero(steps), len(self.instruments))
        return bars + 1, columns, self.factor[bars + 1, columns] / self.factor[bars, columns]

    @cached_property
    def opens_judged(self) -> tuple[Mask, ...]:
        from tidecast.market.opens import judge_opens

        # An index opens before most of its stocks do, so its gaps must be larger to be believed.
        least_gaps = np.array([0.15 if instrument.board == "index" else 0.03 for instrument in self.instruments])
        return judge_opens(self.open, self.high, self.low, self.close, least_gaps)

    @property
    def false_opens(self) -> Mask:
        """Missing, out of range, or for a long time copied from the bar's own close."""
        return self.opens_judged[0]

    @property
    def fills_at_close(self) -> Mask:
        """Where the open is no price that anyone traded at: false, or tied to the last close."""
        return self.opens_judged[1]

    @property
    def blind(self) -> Mask:
        """Where the bar hides its gap or its range, and so where a stop was hit."""
        return self.opens_judged[2]

    @cached_property
    def fill_price(self) -> Floats:
        """What a market order from the bar before pays."""
        return np.where(self.fills_at_close, self.close, self.open)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """Nobody can sell at the first price, or buy at the second. NaN where there is no limit."""
        groups = self.rules.groups(self.instruments)
        groups = [(i, group) for i, group in groups if any(self.rules.history("limit", i).values())]
        floor = np.full_like(self.close, np.nan)
        if not groups:
            return floor, floor
        ceiling = np.full_like(floor, np.nan)
        for instrument, group in groups:
            blurred = np.array([self.instruments[column].symbol in self.adjusted for column in group])
            columns = slice(group[0], group[-1] + 1) if group[-1] - group[0] < len(group) else group  # no copies
            reference = self.reference[:, columns]
            lowest, highest = price_limits(self.rules, instrument, self.days, reference, self.is_st[:, columns])
            if blurred.any():
                # Adjusted and rounded to the tick, a price at its limit can show just short of it.
                blur = np.fmax(ticks_at(self.rules, instrument, self.days, reference), OFF_TICK_SLACK * reference)
                lowest, highest = lowest + blurred * blur, highest - blurred * blur
            # An open well past a limit shows that it did not hold that day. The bar's extreme may be the true one.
            price, past = self.fill_price[:, columns], PAST_LIMIT * reference
            np.fmin(self.low[:, columns], price, out=lowest, where=price < lowest - past)
            np.fmax(self.high[:, columns], price, out=highest, where=price > highest + past)
            floor[:, columns], ceiling[:, columns] = lowest, highest
        for column, instrument in enumerate(self.instruments):
            if instrument.listed:
                free = newly_listed(self.rules, instrument, self.days)
                floor[free, column] = ceiling[free, column] = np.nan
        return np.add(floor, SAME_PRICE, out=floor), np.subtract(ceiling, SAME_PRICE, out=ceiling)

    def forward_returns(self, horizon: int) -> Floats:
        """The return that a decision after bar t can earn: from the fill at t+1 to the one at t+1+horizon."""
        adjusted = self.fill_price * self.factor
        returns = np.full_like(adjusted, np.nan)
        returns[: -1 - horizon] = adjusted[1 + horizon :] / adjusted[1:-horizon] - 1
        return returns

    @cached_property
    def days_a_year(self) -> int:
        """The market's trading days, unless the first bars plainly come weekly, monthly or at weekends too."""
        days = self.days[self.day_starts[:RECENT_BARS]]
        gaps = np.diff(days).astype(float)
        if is_sparse(days):
            return max(1, round(365.25 / float(gaps.mean())))
        return 365 if len(days) == RECENT_BARS and gaps.mean() < 1.2 else SESSIONS[self.market].days_a_year

    @cached_property
    def bars_a_year(self) -> int:
        """By the fuller of the first two days."""
        return self.days_a_year * int(np.diff(self.day_starts, append=len(self.dates))[:2].max())


def is_intraday(dates: Dates) -> bool:
    return dates.dtype != "datetime64[D]"


def is_sparse(days: Dates) -> bool:
    """Weekly or slower. By the first bars, so that later ones change nothing earlier."""
    gaps = np.diff(days[:RECENT_BARS]).astype(float)
    return bool(len(gaps) > 2 and np.median(gaps) > 4)


def carry_forward(values: Floats, in_place: bool = False) -> Floats:
    """By (bar, symbol). It returns `values` itself if they have no gap, or if `in_place` lets it write on them."""
    if not np.isnan(values[1:]).any():
        return values
    from tidecast.market.gaps import fill_gaps

    fill_gaps(filled := values if in_place and values.flags.carray else np.array(values, float, order="C"))
    return filled
