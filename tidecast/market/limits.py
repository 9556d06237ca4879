"""Ticks, and the daily price limits."""

import numpy as np

from tidecast.market.calendar import nth_session
from tidecast.market.rules import Dates, Floats, Mask, Rulebook, in_force, value_on
from tidecast.market.symbols import Instrument

# Adjusted prices are off the ticks, and a rounded 10% limit can show in them as 9.8%.
OFF_TICK_SLACK = 0.002
OFF_TICK = 0.01  # of a tick


def ticks_at(rules: Rulebook, instrument: Instrument, days: Dates, prices: Floats) -> Floats:
    """For prices by (day, symbol). NaN where the market has none."""
    history = rules.ticks(instrument)
    eras, ticks = in_force(history, days), np.empty_like(prices)
    for era, bands in enumerate(history.values()):
        band = np.searchsorted(bands[:-1, 0], prices[eras == era]) if len(bands) > 1 else 0
        ticks[eras == era] = np.where(bands[:, 1] > 0, bands[:, 1], np.nan)[band]
    return ticks


def off_tick(prices: Floats, ticks: Floats) -> Mask:
    return np.asarray(np.abs(prices / ticks - np.rint(prices / ticks)) > OFF_TICK)


def price_limits(
    rules: Rulebook, instrument: Instrument, days: Dates, reference: Floats, is_st: Mask
) -> tuple[Floats, Floats]:
    """The lowest and highest price allowed, by (day, symbol); NaN where there is no limit."""
    from tidecast.market.bounds import bounds

    normal, special, inward = (rules.by_day(r, instrument, days) for r in ("limit", "st_limit", "limits_round_inward"))
    limits = np.column_stack([normal, np.where(special > 0, special, normal)])
    percents = np.where(normal[:, None] > 0, np.round(100 * limits, 6), np.nan)
    reference = np.ascontiguousarray(reference, float)
    flags = np.array(np.broadcast_to(is_st, reference.shape), bool, order="C")
    return bounds(reference, ticks_at(rules, instrument, days, reference), flags, percents, inward.astype(bool))


def newly_listed(rules: Rulebook, instrument: Instrument, days: Dates) -> Mask:
    """The first days of a listing, which have no limit."""
    listed = instrument.listed
    if listed is None or np.datetime64(listed) + 60 < days[0]:
        return np.zeros(len(days), bool)
    free_days = value_on(rules.history("free_days", instrument), listed)
    return days <= nth_session(instrument.market, listed, free_days)
