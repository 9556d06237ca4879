"""Lays rows of bars out as a panel: the calendar, and who traded when."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidecast.errors import TidecastError, some
from tidecast.feeds.basis import EX_DATE_COLUMNS
from tidecast.feeds.factors import opens_day, running_factor
from tidecast.feeds.inspection import Inspection
from tidecast.feeds.settings import Data
from tidecast.market import calendar
from tidecast.market.blocks import EXTRA
from tidecast.market.moments import distinct_moments, in_unit, latest_bars
from tidecast.market.panel import DECLARED, Panel, carry_forward, is_intraday, is_sparse
from tidecast.market.rules import BOARDS, Dates, Floats, Mask, Rulebook
from tidecast.market.symbols import Instrument

MAX_CELLS = 50_000_000  # symbols x bars; every A-share's days since 1990 are about this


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


def check_boards(instruments: tuple[Instrument, ...]) -> None:
    if not instruments:
        raise TidecastError("There are no bars with a close. Check data.bars, data.start and data.end.")
    for instrument in instruments:
        if instrument.board not in BOARDS:
            raise TidecastError(
                f"{instrument.symbol} is a {instrument.board.capitalize()}, whose rules are not built "
                'in. Leave it out, or trade it apart with data.market = "plain".'
            )


def lay_out(found: Inspection, data: Data, rules: Rulebook) -> Panel:
    rows = found.rows
    kept = slice(None) if rows.kept.all() else rows.kept
    full, present = rows.is_grid and rows.kept.all(), np.zeros(len(rows.instruments), bool)
    present[slice(None) if full else rows.codes[kept]] = True
    instruments, bases = tuple(compress(rows.instruments, present)), list(compress(found.bases, present))
    check_boards(instruments)
    turns, distinct = distinct_moments(rows.moments[:: len(instruments)] if full else rows.moments[kept])
    moments = in_unit(distinct, "s" if found.intraday else "D").copy()  # they may be the user's own
    dates, strays = fill_calendar(moments, instruments, np.datetime64(str(data.end or "NaT")[:10]))
    shape = len(dates), len(instruments)
    if len(dates) * len(instruments) > MAX_CELLS:
        raise TidecastError(
            f"{some([table.name for table in rows.tables])}: {len(instruments):,} symbols x {len(dates):,} bars is "
            f"over the limit of {MAX_CELLS:,}. Narrow it with data.symbols, data.start or data.end."
        )
    bars = latest_bars(dates, moments)
    if not full:
        cells = (bars * len(instruments)).take(turns, out=turns, mode="clip")
        cells += rows.codes[kept] if present.all() else (np.cumsum(present) - 1)[rows.codes[kept]]

    def spread(values: NDArray[Any], blank: float) -> NDArray[Any]:
        if full and len(bars) == len(dates):
            return values.reshape(shape).copy()
        laid = np.full(shape, blank, values.dtype)
        if full:
            laid[bars] = values.reshape(-1, len(instruments))
        else:
            laid.ravel()[cells] = values[kept]
        return laid

    def grid(column: str) -> Floats:
        """The rows give the column up, so that it is never held twice."""
        return spread(rows.figures.pop(column), np.nan) if column in rows.figures else np.full(shape, np.nan)

    has_row, suspended = spread(rows.kept, False), spread(rows.suspended, False)
    rows.figures.pop("amount", None)
    boards = np.array([instrument.board for instrument in instruments], str)
    close, volume = grid("close"), grid("volume")
    if any(basis.volume_unit != 1 for basis in bases):
        volume *= [basis.volume_unit for basis in bases]
    # Indices and currencies often have no volume to report; for a stock, none means no trade.
    reports_volume = boards != "index"
    if "plain" in boards and (volume == 0).any():
        reports_volume = np.where(boards == "plain", np.logical_or.accumulate(volume > 0), reports_volume)
    priced = ~np.isnan(close)
    traded = priced & ~suspended & ~(reports_volume & (volume == 0))
    if not traded.any():
        raise TidecastError("There are no bars with a close and some volume. Leave out a volume column of zeros.")

    # On adjusted prices, an ex-date would count twice.
    adjusted = np.array([basis.adjusted for basis in bases])
    raw = np.array([basis.prices == "raw" for basis in bases]) & (boards != "index")
    told = {column: blanked(grid(column), adjusted) for column in EX_DATE_COLUMNS if column in rows.figures}
    if "pre_close" in told:
        # An index pays no dividends: its pre_close differs from the last close only by rounding.
        # Within a day, vendors disagree on what pre_close means.
        blanked(told["pre_close"], (boards == "index") | ~opens_day(dates, priced))
    has_ex_dates = np.zeros(len(instruments), bool)
    for values in told.values():
        has_ex_dates |= ~np.isnan(values).all(axis=0)
    idle = ~traded
    factor = carry_forward(blanked(running_factor(close, told), idle), in_place=True)
    return Panel(
        dates=dates,
        instruments=instruments,
        open=blanked(grid("open"), idle),
        high=blanked(grid("high"), idle),
        low=blanked(grid("low"), idle),
        close=blanked(close, idle),
        volume=blanked(volume, idle | (volume <= 0)),
        factor=factor,
        reference=told.get("pre_close", np.broadcast_to(np.nan, shape)),
        is_st=grid("is_st") > 0 if "is_st" in rows.figures else np.zeros(shape, bool),
        has_row=has_row,
        members=np.ones_like(traded),
        has_ex_dates=has_ex_dates,
        rules=rules,
        declared=np.zeros(0, DECLARED),
        extras={column.removeprefix(EXTRA): grid(column) for column in list(rows.figures) if column.startswith(EXTRA)},
        notes=strays + rows.notes,
        adjusted=frozenset(instrument.symbol for instrument in compress(instruments, adjusted)),
        raw=frozenset(instrument.symbol for instrument in compress(instruments, raw)),
    )


def blanked(values: Floats, where: Mask) -> Floats:
    """In place."""
    if where.any():
        np.copyto(values, np.nan, where=where)
    return values
