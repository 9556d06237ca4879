"""The panel and its market's rules, as the arrays that the compiled exchange reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import inlined, lean
from tidecast.engine.orders import Kind
from tidecast.engine.settings import Account
from tidecast.engine.structs import Record, Records, record
from tidecast.engine.terms import Schedule
from tidecast.market.moments import DAY, in_unit
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats, Mask

MONTH = 31  # in `month_day`, by which holding periods are counted
ACTION = record(
    bar=int,
    column=int,
    kind=int,
    ratio=float,  # the previous close over the reference price
    reference=float,
    # For each share held.
    shares=float,
    cash=float,
    withheld=float,
    tax_within_month=float,  # more, on a sale that soon after the purchase
    tax_within_year=float,
    due=int,  # the bar on which the cash arrives
)


@dataclass(frozen=True)
class Tape:
    # By bar.
    seconds: NDArray[np.int64]
    ends_day: Mask
    eras: NDArray[np.int32]
    month_days: NDArray[np.int64]  # by day, from the first bar's
    actions: Records  # in order of bar
    # By (bar, symbol).
    open: Floats  # where there is no true one, the last close brought into the bar's range
    high: Floats
    low: Floats
    close: Floats
    mark: Floats  # the last close, or 0
    volume: Floats
    floor: Floats
    ceiling: Floats
    at_close: Mask
    blind: Mask
    members: Mask
    # As in Schedule.
    groups: NDArray[np.int64]
    terms: Records
    levies: Records
    ticks: Floats


class Quote(NamedTuple):
    open: float
    high: float
    low: float
    close: float
    floor: float
    ceiling: float
    at_close: bool
    blind: bool


@inlined
def quote_of(tape: Tape, bar: int, column: int) -> Quote:
    cell = bar, column
    opened, close = tape.open[cell], tape.close[cell]
    high, low = np.fmax(tape.high[cell], max(opened, close)), np.fmin(tape.low[cell], min(opened, close))
    return Quote(opened, high, low, close, tape.floor[cell], tape.ceiling[cell], tape.at_close[cell], tape.blind[cell])


@inlined
def terms_of(tape: Tape, bar: int, column: int) -> Record:
    return tape.terms[tape.eras[bar], tape.groups[column]]


@lean
def month_day(tape: Tape, bar: int) -> int:
    return int(tape.month_days[tape.seconds[bar] // DAY - tape.seconds[0] // DAY])


def build_tape(panel: Panel, schedule: Schedule, account: Account) -> Tape:
    days = np.arange(panel.days[0], panel.days[-1] + 1)
    months, marks = days.astype("datetime64[M]"), panel.last_close
    actions = np.concatenate([ex_dates(panel), delistings(panel, account)])
    return Tape(
        in_unit(panel.dates, "s").view(np.int64),
        panel.ends_day,
        schedule.eras,
        MONTH * months.astype(np.int64) + (days - months).astype(np.int64),
        actions[np.argsort(actions["bar"], kind="stable")],
        first_prices(panel),
        panel.high,
        panel.low,
        panel.close,
        np.fmax(marks, 0) if np.isnan(marks[0]).any() else marks,
        panel.volume,
        *panel.limits,
        panel.fills_at_close,
        panel.blind,
        panel.members,
        schedule.groups,
        schedule.terms,
        schedule.levies,
        schedule.ticks,
    )


def first_prices(panel: Panel) -> Floats:
    if not panel.false_opens.any():
        return panel.open
    last_close = np.vstack([panel.close[:1], panel.adjusted_close[:-1] / panel.factor[1:]])
    low, high = np.fmin(panel.low, panel.close), np.fmax(panel.high, panel.close)
    return np.where(panel.false_opens, np.fmin(np.fmax(last_close, low), high), panel.open)


def ex_dates(panel: Panel) -> Records:
    """Each that the actions table declares is booked as it says, and any other as a reinvestment."""
    declared, width = panel.declared, len(panel.instruments)
    cells = declared["bar"] * width + declared["column"]
    every = np.union1d(cells, panel.ex_ratios[0] * width + panel.ex_ratios[1])
    bars, columns = np.divmod(every, width)
    actions = np.zeros(len(every), ACTION)
    actions["bar"], actions["due"], actions["column"], actions["kind"] = bars, bars, columns, Kind.REINVESTMENT
    actions["ratio"] = actions["shares"] = panel.factor[bars, columns] / panel.factor[bars - 1, columns]
    actions["reference"] = panel.last_close[bars - 1, columns] / actions["ratio"]
    for place, (bar, column, shares, cash, taxable, paid) in zip(np.searchsorted(every, cells), declared, strict=True):
        action = actions[place]
        action["kind"], action["shares"], action["cash"] = Kind.DISTRIBUTION, shares, cash
        # The rates are those of the record date. The lowest is withheld, and a quick sale pays the rest.
        month, year, longer = taxable * panel.rules.dividend_tax(panel.instruments[column], panel.days[bar - 1].item())
        action["withheld"] = min(longer, cash)
        action["tax_within_month"], action["tax_within_year"] = max(month - longer, 0), max(year - longer, 0)
        action["due"] = bar if np.isnat(paid) else max(bar, np.searchsorted(panel.days, paid))
    return actions


def delistings(panel: Panel, account: Account) -> Records:
    """On the delisting date, or the day after if that was the last day of trade."""
    days = np.array([instrument.delisted for instrument in panel.instruments], "datetime64[D]")
    columns = np.flatnonzero(~np.isnat(days))
    after_last_trade = len(panel.dates) - np.argmax(panel.traded[::-1, columns], axis=0)
    actions = np.zeros(len(columns), ACTION)
    actions["column"], actions["bar"] = (
        columns,
        np.maximum(np.searchsorted(panel.days, days[columns]), after_last_trade),
    )
    actions["kind"] = Kind.WRITE_OFF if account.delisting == "write-off" else Kind.CASH_OUT
    return actions
