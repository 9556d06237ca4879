"""Ticks, and the daily price limits."""

import numpy as np

from tidecast.market.calendar import nth_session
from tidecast.market.rules import Dates, Floats, Mask, Rulebook, in_force, value_on
from tidecast.market.symbols import Instrument

# Adjusted prices are off the ticks, and a rounded 10% limit can show in them as 9.8%.
OFF_TICK_SLACK = 0.002


def ticks_at(rules: Rulebook, instrument: Instrument, days: Dates, prices: Floats) -> Floats:
    """For prices by (day, symbol). NaN where the market has none."""
    history = rules.ticks(instrument)
    eras, ticks = in_force(history, days), np.empty_like(prices)
    for era, bands in enumerate(history.values()):
        band = np.searchsorted(bands[:-1, 0], prices[eras == era]) if len(bands) > 1 else 0
        ticks[eras == era] = np.where(bands[:, 1] > 0, bands[:, 1], np.nan)[band]
    return ticks


def off_tick(prices: Floats, ticks: Floats) -> Mask:
    return np.asarray(np.abs(prices / ticks - np.rint(prices / ticks)) > 0.01)


def price_limits(
    rules: Rulebook, instrument: Instrument, days: Dates, reference: Floats, is_st: Mask
) -> tuple[Floats, Floats]:
    """The lowest and highest price allowed, by (day, symbol); NaN where there is no limit."""
    normal, special, inward = (
        rules.by_day(rule, instrument, days)[:, None] for rule in ("limit", "st_limit", "limits_round_inward")
    )
    percent = np.where(normal > 0, np.round(100 * np.where(is_st & (special > 0), special, normal), 6), np.nan)
    tick = ticks_at(rules, instrument, days, reference)
    ticks = np.rint(reference / tick)
    # Whole numbers throughout: rounding floats gets one limit in 25 wrong.
    swing = ticks * percent
    rise = np.maximum(np.floor((swing + np.where(inward, 0, 50)) / 100), 1)
    fall = np.maximum(np.floor((swing + np.where(inward, 0, 49)) / 100), 1)
    rough = off_tick(reference, tick) | np.isnan(tick)
    reach = reference * (percent / 100 - OFF_TICK_SLACK)
    return (
        np.where(rough, reference - reach, (ticks - fall) * tick),
        np.where(rough, reference + reach, (ticks + rise) * tick),
    )


def newly_listed(rules: Rulebook, instrument: Instrument, days: Dates) -> Mask:
    """The first days of a listing, which have no limit."""
    listed = instrument.listed
    if listed is None or np.datetime64(listed) + 60 < days[0]:
        return np.zeros(len(days), bool)
    free_days = value_on(rules.history("free_days", instrument), listed)
    return days <= nth_session(instrument.market, listed, free_days)
