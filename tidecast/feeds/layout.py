"""Lays rows of bars out as a panel: the calendar, who traded when, and the ex-dates."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.errors import TidecastError
from tidecast.market import calendar
from tidecast.market.limits import ticks_at
from tidecast.market.panel import DECLARED, Panel, carry_forward, is_intraday, is_sparse
from tidecast.market.rules import Dates, Floats, Mask, Rulebook
from tidecast.market.symbols import Instrument

MAX_CELLS = 50_000_000  # symbols x bars; every A-share's days since 1990 are about this
EXTRA = "column "  # before the name of a user's own column
ROUNDING_NOISE = 2e-4  # adj_close has few digits, so adj_close / close wobbles between ex-dates


def fill_calendar(dates: Dates, instruments: tuple[Instrument, ...], end: np.datetime64) -> tuple[Dates, list[str]]:
    """Daily bars gain the sessions on which every stock was suspended. No bar is dropped."""
    first = instruments[0]
    if is_intraday(dates) or is_sparse(dates) or first.simulated or all(i.board == "index" for i in instruments):
        return dates, []
    # When the last stock has stopped trading, no bar would carry the run to its delisting.
    delistings = np.array([instrument.delisted for instrument in instruments], "datetime64[D]")
    last = delistings.max()
    if dates[-1] < last <= dates[-1] + 90 and not last > end:
        dates = np.append(dates, last)
    sessions = calendar.sessions(first.market)
    strays = dates[calendar.closed(first.market, dates)]
    notes = [f"Bars on days when the exchange was closed: {len(strays):,}, such as {day}." for day in strays[:1]]
    return np.union1d(dates, sessions[(sessions > dates[0]) & (sessions < dates[-1])]), notes


def lay_out(rows: pd.DataFrame, dates: Dates, instruments: tuple[Instrument, ...], rules: Rulebook) -> Panel:
    if len(dates) * len(instruments) > MAX_CELLS:
        raise TidecastError(
            f"{len(instruments):,} symbols x {len(dates):,} bars is over the limit of {MAX_CELLS:,}. "
            "Narrow it with data.symbols, data.start or data.end."
        )
    bars = np.searchsorted(dates, rows["date"].to_numpy(dates.dtype))
    cells = bars * len(instruments) + pd.Index([i.symbol for i in instruments]).get_indexer(rows["symbol"])

    def grid(column: str) -> Floats:
        values = np.full((len(dates), len(instruments)), np.nan)
        if column in rows:
            values.put(cells, rows[column])
        return values

    boards = np.array([instrument.board for instrument in instruments], str)
    close, volume, suspended = grid("close"), grid("volume"), grid("suspended")
    # Indices and currencies often have no volume to report; for a stock, none means no trade.
    reports_volume = np.where(boards == "plain", np.logical_or.accumulate(volume > 0), boards != "index")
    traded = ~np.isnan(close) & (suspended == 0) & ~(reports_volume & (volume == 0))
    if not traded.any():
        raise TidecastError("There are no bars with a close and some volume. Leave out a volume column of zeros.")

    # An index pays no dividends: its pre_close differs from the last close only by rounding.
    # Within a day, vendors disagree on what pre_close means.
    pre_close = np.where((boards != "index") & opens_day(dates, ~np.isnan(close)), grid("pre_close"), np.nan)
    adj_factor, adj_ratio = grid("adj_factor"), grid("adj_close") / close
    running = np.cumprod(ex_ratios(close, pre_close, adj_factor, adj_ratio), axis=0)
    return Panel(
        dates=dates,
        instruments=instruments,
        open=np.where(traded, grid("open"), np.nan),
        high=np.where(traded, grid("high"), np.nan),
        low=np.where(traded, grid("low"), np.nan),
        close=np.where(traded, close, np.nan),
        volume=np.where(traded & (volume > 0), volume, np.nan),
        factor=carry_forward(np.where(traded, running, np.nan)),
        reference=pre_close,
        is_st=grid("is_st") > 0,
        has_row=~np.isnan(suspended),
        members=np.ones_like(traded),
        has_ex_dates=np.logical_or.reduce(np.isfinite(pre_close) | np.isfinite(adj_factor) | np.isfinite(adj_ratio)),
        rules=rules,
        declared=np.zeros(0, DECLARED),
        extras={column.removeprefix(EXTRA): grid(column) for column in rows if column.startswith(EXTRA)},
    )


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
    for instrument, group in panel.rules.groups(panel.instruments):
        rows, places = (part[np.isin(columns, group)] for part in (bars, columns))
        ex_price = reference[rows, places]
        tick = ticks_at(panel.rules, instrument, panel.days[rows], ex_price)
        reference[rows, places] = np.where(np.isnan(tick), ex_price, np.floor(ex_price / tick + 0.5 + 1e-9) * tick)
    reference = np.where(np.isnan(panel.reference), reference, panel.reference)
    if panel.intraday:
        reference = carry_forward(np.where(opens_day(panel.dates, panel.traded), reference, np.nan))
    return replace(panel, reference=reference)


def opens_day(dates: Dates, present: Mask) -> Mask:
    """Each symbol's first bar of each day."""
    if not is_intraday(dates):
        return present
    days = dates.astype("datetime64[D]").astype(float)[:, None]
    return np.asarray(present & (previous(np.where(present, days, np.nan)) != days))


def previous(values: Floats) -> Floats:
    """The last figure before each bar."""
    return np.vstack([np.full_like(values[:1], np.nan), carry_forward(values)[:-1]])


def ex_ratios(close: Floats, pre_close: Floats, adj_factor: Floats, adj_ratio: Floats) -> Floats:
    """Shares after each date's dividends and splits for each share before, from the best column there is."""
    last_factor = previous(adj_factor)
    ratios = adj_factor / last_factor
    for told, noise in ((previous(close) / pre_close, 1e-6), (adj_ratio / previous(adj_ratio), ROUNDING_NOISE)):
        # Once a symbol has a factor, only the factor counts, or a step told twice would count twice.
        unknown = np.isnan(ratios) & np.isnan(last_factor) & ~np.isnan(close)
        ratios[unknown] = np.where(np.abs(told - 1) < noise, 1, told)[unknown]
    return np.where(np.isnan(ratios), 1, ratios)
