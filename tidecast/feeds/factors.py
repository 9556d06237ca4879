"""The ex-dates of a panel: its back-adjustment factor, and its reference prices."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tidecast.market.limits import ticks_at
from tidecast.market.moments import in_unit
from tidecast.market.panel import Panel, carry_forward, is_intraday
from tidecast.market.rules import Dates, Floats, Mask

ROUNDING_NOISE = 2e-4  # adj_close has few digits, so adj_close / close wobbles between ex-dates


def running_factor(close: Floats, told: dict[str, Floats]) -> Floats:
    """The product of the shares after each date's dividends and splits for each before, by the best column told."""
    ratios, unknown = np.ones_like(close), ~np.isnan(close)
    if "adj_factor" in told:
        last = previous(told["adj_factor"])
        # Once a symbol has a factor, only the factor counts, or a step told twice would count twice.
        unknown &= np.isnan(last)
        np.divide(told["adj_factor"], last, out=ratios, where=~np.isnan(last) & ~np.isnan(told["adj_factor"]))
    for column, noise in (("pre_close", 1e-6), ("adj_close", ROUNDING_NOISE)):
        if column in told and (bars := np.flatnonzero(unknown.any(axis=1))).size:
            span = slice(bars[-1] + 1)
            given, closes = told[column][span], close[span]
            steps = previous(closes) / given if column == "pre_close" else given / closes / previous(given / closes)
            np.copyto(ratios[span], steps, where=unknown[span] & (np.abs(steps - 1) >= noise))
            unknown[span] &= np.isnan(steps)
    return np.cumprod(ratios, axis=0, out=ratios) if told else ratios


def with_actions(panel: Panel, declared: NDArray[np.void]) -> Panel:
    """Where the bars show no ex-dates of their own, the actions make the factor."""
    new = declared[~panel.has_ex_dates[declared["column"]]]
    close, steps = panel.last_close[new["bar"] - 1, new["column"]], np.ones_like(panel.factor)
    steps[new["bar"], new["column"]] = close * new["shares"] / (close - new["cash"])
    has_ex_dates = panel.has_ex_dates | (steps != 1).any(axis=0)
    return replace(panel, factor=panel.factor * np.cumprod(steps, axis=0), declared=declared, has_ex_dates=has_ex_dates)


def with_references(panel: Panel) -> Panel:
    """Fills in the reference prices that the bars do not publish."""
    reference = previous(panel.close)
    bars, columns, ratios = panel.ex_ratios
    reference[bars, columns] /= ratios
    for instrument, group in panel.rules.groups(panel.instruments) if len(bars) else ():
        rows, places = (part[np.isin(columns, group)] for part in (bars, columns))
        ex_price = reference[rows, places]
        tick = ticks_at(panel.rules, instrument, panel.days[rows], ex_price)
        reference[rows, places] = np.where(np.isnan(tick), ex_price, np.floor(ex_price / tick + 0.5 + 1e-9) * tick)
    np.copyto(reference, panel.reference, where=~np.isnan(panel.reference))
    if panel.intraday:
        np.copyto(reference, np.nan, where=~opens_day(panel.dates, panel.traded))
        reference = carry_forward(reference, in_place=True)
    return replace(panel, reference=reference)


def opens_day(dates: Dates, present: Mask) -> Mask:
    """Each symbol's first bar of each day."""
    if not is_intraday(dates):
        return present
    days = np.where(present, in_unit(dates, "D").view(np.int64)[:, None].astype(np.int32), np.iinfo(np.int32).min)
    latest = np.maximum.accumulate(days, out=days)
    return np.vstack([present[:1], latest[1:] > latest[:-1]])


def previous(values: Floats) -> Floats:
    """The last figure before each bar."""
    return carry_forward(np.vstack([np.full_like(values[:1], np.nan), values[:-1]]), in_place=True)
