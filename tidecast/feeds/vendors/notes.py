"""What the reader of a result should know about a download."""

import numpy as np
import pandas as pd

from tidecast.errors import some
from tidecast.feeds.vendors.contract import Vendor
from tidecast.feeds.vendors.tables import Tables
from tidecast.feeds.vendors.wanted import Wanted
from tidecast.market import calendar

HOLIDAY = pd.Timedelta(days=11)  # the longest


def spelled(stamp: pd.Timestamp) -> str:
    return str(stamp).removesuffix(" 00:00:00")


def notes_on(
    vendor: Vendor,
    wanted: dict[str, Wanted],
    tables: dict[str, Tables],
    late: dict[str, pd.Timestamp],
    stopped: dict[str, pd.Timestamp],
    failed: dict[str, str],
) -> list[str]:
    name, ends = vendor.name, spelled(min(late.values(), default=pd.NaT))
    filled = {symbol: table.bars.index for symbol, table in tables.items() if len(table.bars)}
    revisions = [
        f"{symbol} ({revision.bars:,} from {spelled(revision.first)}, noticed on {revision.noticed.date()})"
        for symbol, each in wanted.items()
        for history in each.histories
        if history.record and (revision := history.record.label.revision)
    ]
    flagless = [
        symbol
        for symbol in filled
        if wanted[symbol].bars.instrument.board == "main" and tables[symbol].bars["is_st"].isna().all()
    ]
    first = min((stamps[0] for stamps in filled.values()), default=pd.NaT)
    short = [spelled(first)] if all(first > pd.Timestamp(each.bars.start) + HOLIDAY for each in wanted.values()) else []
    notes = {
        f"Data late: {name}'s bars are not up to date for {{}}. All the bars stop at {ends}.": list(late),
        f"{name} failed, so the store was used as it was: {{}}.": [f"{s} ({why})" for s, why in failed.items()],
        "Taken for suspended or delisted, since the bars stop: {}.": dated(stopped),
        f"{name} has revised bars, so earlier results may differ: {{}}.": revisions,
        f"{name} has no bars before {{}}.": short,
        "Left out, with no bars in the span: {}.": [symbol for symbol in tables if symbol not in filled],
        f"Days that {name} has no bars for, which count as suspensions: {{}}.": counted(
            {symbol: holes(stamps, wanted[symbol]) for symbol, stamps in filled.items()}
        ),
        "Bars whose open or range cannot be right, and was left blank: {}.": counted(
            {symbol: table.bad_bars for symbol, table in tables.items()}
        ),
        "Dividends or new shares that the prices do not bear out, and that were not booked as declared: {}.": counted(
            {symbol: table.bad_actions for symbol, table in tables.items()}
        ),
        f"{name} does not say when a stock was ST, so {{}} had the usual price limits throughout.": flagless,
    }
    return [note.format(some(names)) for note, names in notes.items() if names]


def holes(stamps: pd.DatetimeIndex, wanted: Wanted) -> pd.DatetimeIndex:
    days, sessions = stamps.to_numpy("datetime64[D]"), calendar.sessions(wanted.bars.instrument.market)
    return pd.DatetimeIndex(np.setdiff1d(sessions[(sessions > days[0]) & (sessions < days[-1])], days))


def dated(stamps: dict[str, pd.Timestamp]) -> list[str]:
    return [f"{symbol} on {stamp.date()}" for symbol, stamp in stamps.items()]


def counted(found: dict[str, pd.DatetimeIndex]) -> list[str]:
    return [f"{symbol} ({len(at):,}, such as {spelled(at[-1])})" for symbol, at in found.items() if len(at)]
