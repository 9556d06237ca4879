"""Brings the store up to date for a [data] section, and says what is late or was revised."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import pandas as pd

from tidecast.errors import TidecastError, some
from tidecast.feeds.settings import Data
from tidecast.feeds.vendors.contract import DAILY, Vendor, VendorError
from tidecast.feeds.vendors.line import Line
from tidecast.feeds.vendors.notes import notes_on, spelled
from tidecast.feeds.vendors.tables import Tables, tables_of
from tidecast.feeds.vendors.timetable import known_until
from tidecast.feeds.vendors.wanted import Wanted, wanted_by
from tidecast.progress import progress_bar

# Which to ask for: only those that lack bars, the last bars of all, or the whole history of all.
Check = Literal["lacking", "recent", "whole"]


@dataclass(frozen=True)
class Update:
    """Times are bars' stamps, on the exchange's clock."""

    data: Data  # for `load_bars`. If any symbol is late, all stop where it does.
    notes: list[str]
    late: dict[str, pd.Timestamp]  # with the bar up to which each is known
    stopped: dict[str, pd.Timestamp]  # taken for suspended or delisted, with the last bar of each
    revised: dict[str, pd.Timestamp]  # with the first bar that this update changed
    failed: dict[str, str]  # with the reason


def stored(data: Data, now: datetime | None = None, frequency: str = DAILY) -> tuple[Data, list[str]]:
    """For a backtest: the settings with the downloads in them, and notes for the report."""
    if data.source is None or data.bars is not None:
        return data, ["data.source has no effect beside data.bars."] if data.source else []
    now = now or datetime.now(UTC)
    result = update(data, now, frequency)
    short = [symbol for symbol in result.late if data.offline or symbol in result.failed]
    if short and data.end and str(data.end)[:10] < str(now.date()):
        raise TidecastError(
            f"The store has {short[0]} only up to {spelled(result.late[short[0]])}, short of data.end. "
            + cure(data, result.failed.get(short[0]))
        )
    return result.data, result.notes


def update(data: Data, now: datetime | None = None, frequency: str = DAILY, check: Check = "lacking") -> Update:
    """Gives no bar that had not ended at `now`. Fails only if a symbol has nothing to give from `data.start` on."""
    now = (now or datetime.now(UTC)).astimezone(UTC)
    vendor, wanted = wanted_by(data, now, frequency)
    failed = {} if data.offline else fetch(vendor, wanted, now, check)
    if absent := [symbol for symbol, each in wanted.items() if not each.is_usable]:
        raise TidecastError(
            f"The store lacks the bars of {some(absent)} from {wanted[absent[0]].bars.start} on. "
            + cure(data, failed.get(absent[0]))
        )

    late, stopped = behind(wanted)
    tables = {}
    for symbol, each in wanted.items():
        end = known_until(each.bars.until, each.bars.instrument.market, frequency)
        tables[symbol] = tables_of(each.bars, each.days, min([end, *late.values()]))
    revised = {
        symbol: pd.Timestamp(history.revised.first)
        for symbol, each in wanted.items()
        for history in (each.days, each.bars)
        if history.revised
    }
    notes = notes_on(vendor, wanted, tables, late, stopped, failed)
    return Update(with_tables(data, tables), notes, late, stopped, revised, failed)


def fetch(vendor: Vendor, wanted: dict[str, Wanted], now: datetime, check: Check) -> dict[str, str]:
    """Each symbol is saved as it comes, so a download that is stopped goes on from there."""
    failed = {}
    with closing(Line(vendor)) as line, progress_bar(f"Downloading from {vendor.name}", len(wanted)) as advance:
        for symbol, each in wanted.items():
            try:
                for history in each.lacking() if check == "lacking" else each.histories:
                    history.fetch(line.ask, now, afresh=check == "whole")
            except VendorError as error:
                failed[symbol] = str(error)
            advance()
    return failed


def behind(wanted: dict[str, Wanted]) -> tuple[dict[str, pd.Timestamp], dict[str, pd.Timestamp]]:
    """The symbols that are late, and those that have stopped trading."""
    short = {symbol: each.last for symbol, each in wanted.items() if not each.is_complete}
    together, newest = (
        Counter(last.date() for last in short.values()),
        pd.Series([w.last for w in wanted.values()]).max(),
    )
    late, stopped = {}, {}
    for symbol, last in short.items():
        history = wanted[symbol].bars
        # Where many stop together, or all, it is the vendor that has stopped.
        if not (history.may_have_stopped and last < newest and together[last.date()] <= max(len(wanted) // 10, 1)):
            late[symbol] = last
            continue
        stopped[symbol] = last
        if history.due_when_asked < history.due and pd.isna(history.date_of("delisted")):  # it may have resumed since
            late[symbol] = history.due_when_asked
    return late, stopped


def cure(data: Data, failure: str | None) -> str:
    if data.offline:
        return "Run `tidecast data fetch`, or turn off data.offline."
    return f"{data.source} failed: {failure}." if failure else f"{data.source} has none yet. Try again later."


def with_tables(data: Data, tables: dict[str, Tables]) -> Data:
    symbols = [symbol for symbol in tables if len(tables[symbol].bars)]
    if not symbols:
        raise TidecastError(f"{data.source} has no bars of {some(list(tables))} then. Check data.start and data.end.")
    bars, actions = (
        pd.concat({symbol: getattr(tables[symbol], part) for symbol in symbols}, names=["symbol", "date"]).reset_index()
        for part in ("bars", "actions")
    )
    instruments = pd.DataFrame([{"symbol": symbol, **tables[symbol].facts} for symbol in symbols])
    changes = {"bars": bars.dropna(axis=1, how="all"), "symbols": symbols, "volume_unit": 1}
    if data.actions is None and len(actions):
        changes["actions"] = actions
    if data.instruments is None and len(instruments.columns) > 1:
        changes["instruments"] = instruments
    return data.model_copy(update=changes)
