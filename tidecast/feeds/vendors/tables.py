"""From stored rows to the tables that `load_bars` reads. What it would refuse is set aside, and counted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.feeds.vendors.contract import AMOUNTS, DAILY, PRICES
from tidecast.feeds.vendors.history import History
from tidecast.market import calendar

RANGE_SLACK = 0.005


@dataclass(frozen=True)
class Tables:
    bars: pd.DataFrame
    actions: pd.DataFrame
    facts: dict[str, str]
    bad_bars: pd.DatetimeIndex
    bad_actions: pd.DatetimeIndex


def tables_of(history: History, days: History, end: pd.Timestamp) -> Tables:
    """`days` has the ex-dates. For daily bars, it is `history` itself."""
    assert history.record and days.record  # noqa: PT018
    start, instrument = pd.Timestamp(history.start), history.instrument
    bars = history.record.bars.loc[start:end].drop(columns=[*AMOUNTS, "paid"])
    dates = bars.index.normalize()
    # Yahoo fills some holidays with the last close.
    filler = calendar.closed(instrument.market, dates.to_numpy("datetime64[D]")) & ~(bars["volume"] > 0)
    bars, bad_bars = sound(bars[~filler])

    steps, actions, bad_actions = ex_dates(days.record.rows.loc[start:end], instrument.board == "index")
    if instrument.board != "index":
        dates = bars.index.normalize()
        bars["adj_factor"] = steps.cumprod().reindex(dates, method="ffill").fillna(1).to_numpy()
        if history.frequency != DAILY:
            bars[["pre_close", "is_st"]] = days.record.rows[["pre_close", "is_st"]].reindex(dates).to_numpy()

    # Trades are better evidence than a date of listing.
    facts, trades = dict(history.record.label.facts), bars.index[bars["volume"] > 0].normalize()
    if trades.min() < history.date_of("listed"):
        del facts["listed"]
    if trades.max() > history.date_of("delisted"):
        del facts["delisted"]
    return Tables(bars, actions, facts, bad_bars, bad_actions)


def sound(bars: pd.DataFrame) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
    """The close is the figure that vendors get right. A range or an open that cannot go with it is left blank."""

    def outside(column: str) -> pd.Series:
        return (bars[column] > bars["high"] * (1 + RANGE_SLACK)) | (bars[column] < bars["low"] * (1 - RANGE_SLACK))

    bad_range, bad_open = outside("close") | (bars["high"] < bars["low"]), outside("open")
    bars = bars.assign(
        open=bars["open"].mask(bad_open),
        high=bars["high"].mask(bad_range),
        low=bars["low"].mask(bad_range),
        volume=bars["volume"].mask(bars["volume"] < 0),
    )
    return bars, bars.index[bad_range | bad_open]


def ex_dates(days: pd.DataFrame, is_index: bool) -> tuple[pd.Series, pd.DataFrame, pd.DatetimeIndex]:
    """Each trading day's step in the adjustment factor, the actions that fit it, and the dates of those that do not."""
    trades = days[days[PRICES].notna().any(axis=1) & (days["suspended"] != 1) & (days["volume"] != 0)]
    closes, told = trades["close"].ffill().shift().to_numpy(), trades["pre_close"].to_numpy()
    opens = trades["open"].fillna(trades["close"]).to_numpy()
    references = np.where(np.isnan(told), closes, told)

    plans = days.loc[(days[AMOUNTS] > 0).any(axis=1) & (not is_index), [*AMOUNTS, "paid"]]
    plans[AMOUNTS] = plans[AMOUNTS].clip(lower=0).fillna(0)
    plans["shares"] = (1 + plans["bonus"] + plans["transfer"]) * plans["split"].replace(0, 1)
    plans["turn"] = trades.index.searchsorted(plans.index)
    plans = plans[(plans["turn"] > 0) & (plans["turn"] < len(trades))]
    fits, doubted = [], []
    for place, (day, plan) in enumerate(zip(plans.index, plans.itertuples(), strict=True)):
        turn, close = plan.turn, references[plan.turn] if np.isnan(told[plan.turn]) else closes[plan.turn]
        reference = (close - plan.cash) / plan.shares
        if np.isnan(told[turn]):
            # Only the price can speak against a dividend, such as one in cents or in another currency.
            if not is_borne_out(opens[turn], reference, close / plan.shares):
                reference = close / plan.shares
                plans.iloc[place, plans.columns.get_loc("cash")] = 0
                doubted.append(day)
            references[turn] = reference
            fits.append(True)
        else:
            # The exchange leaves treasury shares out. Whatever passes here passes `load_actions`.
            slack = 0.0101 + min(0.09 * abs(close - told[turn]), 0.009 * told[turn])
            fits.append(abs(reference - told[turn]) <= slack)
            doubted += [] if fits[-1] else [day]

    # Several in one suspension are left to the factor.
    actions = plans[np.array(fits, bool) & ~plans["turn"].duplicated(keep=False)]
    actions = actions.set_axis(trades.index[actions["turn"]])[[*AMOUNTS, "paid"]]
    actions["paid"] = actions["paid"].mask(actions["paid"] < actions.index)
    steps = pd.Series(closes / references, trades.index).fillna(1)
    return steps, actions[(actions[AMOUNTS] > 0).any(axis=1)], pd.DatetimeIndex(doubted)


def is_borne_out(price: float, reference: float, undropped: float) -> bool:
    return reference > 0 and not abs(np.log(price / reference)) > 0.08 + abs(np.log(price / undropped))
