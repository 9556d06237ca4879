"""The day, and for intraday rows the time, of each row of a table."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tidecast.feeds.days import EXCEL_EPOCH, Coded, parse_days
from tidecast.feeds.table import Table
from tidecast.market.moments import DAY, in_unit
from tidecast.market.rules import SESSIONS, Dates
from tidecast.market.symbols import Market

DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:[ T,]+(?P<clock>(?:[上下]午 ?)?\d{1,2}:\d\d.*))?$"
RUN_TOGETHER = r"^((?:19|20)\d{6})[ T]?(\d\d)(\d\d)(\d\d)?(?:000)?$"
SERIAL = r"^(?:\d{5}|0)[.,]\d+$"  # Excel's days, and fraction of a day
UNIX = r"^(?:[3-9]\d{8}|1[0-8]\d{8})(?:\d{3}){0,3}$"  # seconds since 1970, or finer
CLOCK = r"^(\d{1,2}):?(\d\d)(?::?(\d\d))?(?:\.\d+)? ?([AP]M)? ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-])(\d\d):?(\d\d)?)?$"
LATE_IN_UTC = r"^(?:1[5-9]|2\d):[\d:.]+ ?(?:Z|UTC|\+00:?00)$"
SAMPLE_ROWS, MANY_CELLS = 200_000, 10_000


def read_moments(table: Table, market: Market, intraday: bool = False, symbols: NDArray[Any] | None = None) -> Dates:
    """Days; or seconds on the exchange's clock, if `intraday` or if the rows' `symbols` have several times a day."""
    cells, zone = table.rows["date"], table.format.timezone
    if "clock" not in table.rows and not zone and (moments := plain_moments(cells)) is not None:
        if symbols is not None:
            seconds = in_unit(moments[:SAMPLE_ROWS], "s").view(np.int64)
            whole = seconds // DAY
            intraday = many_a_day(symbols, whole, seconds - DAY * whole)
        return in_unit(moments, "s" if intraday else "D")

    day_texts, clock_texts = split(cells)
    days = parse_days(table, day_texts, "date")
    if "clock" in table.rows:
        dated, clock_texts = split(table.rows["clock"])
        if not any(clock_texts.texts):
            clock_texts = dated
        elif "" in clock_texts.texts:
            own, other = (np.array(part.texts, object)[part.codes] for part in (clock_texts, dated))
            clock_texts = coded(np.where(own == "", other, own))
    if intraday or (symbols is not None and many_a_day(symbols, days.view(np.int64), clock_texts.codes)):
        return on_the_clock(table, days, clock_texts, None if market == "plain" else SESSIONS[market].zone)
    if not any(clock_texts.texts):
        return days
    if zone:
        return on_the_clock(table, days, clock_texts, zone).astype("datetime64[D]")
    # A daily row keeps the date of its own clock.
    late = np.asarray(pd.Series(clock_texts.texts).str.contains(LATE_IN_UTC))[clock_texts.codes]
    cure = "Write plain dates, or use the exchange's zone; for bars, data.timezone can name it."
    table.flag("bad-date", late, lambda row: f"{cells.iloc[row]} is already the next day in Asia. {cure}")
    return days


def plain_moments(cells: pd.Series) -> Dates | None:
    """If every cell is a time without a zone, or text such as 2024-03-04 or 2024/03/04, as in most files."""
    if pd.api.types.is_datetime64_dtype(cells):
        return None if cells.hasnans else cells.to_numpy()
    if len(cells) and str(cells.iloc[0])[4:5] in ("-", "/") and not cells.hasnans:
        codes, distinct = factorize(cells)
        with suppress(pa.ArrowException):
            moments = np.asarray(pc.replace_substring(pa.array(distinct.astype("str")), "/", "-").cast("timestamp[s]"))
            if ((moments >= np.datetime64("1700")) & (moments < np.datetime64("2201"))).all():
                return np.asarray(moments[codes])
    return None


def factorize(cells: pd.Series) -> tuple[NDArray[np.signedinteger], pd.Index]:
    """The distinct cells, a missing one among them, and which each cell is."""
    if isinstance(cells.dtype, pd.CategoricalDtype) and not cells.hasnans:
        codes, distinct = cells.array.codes, cells.array.categories
        used = np.zeros(len(distinct), bool)
        used[codes] = True
        return (codes, distinct) if used.all() else ((np.cumsum(used) - 1)[codes], distinct[used])
    if period := period_of(cells):
        codes, distinct = factorize(cells.iloc[:period])
        return np.tile(codes.astype(np.int32), -(-len(cells) // period))[: len(cells)], distinct
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return codes, pd.Index(np.asarray(distinct)) if isinstance(distinct, pd.CategoricalIndex) else distinct


def period_of(cells: pd.Series) -> int:
    """After how many cells a text column starts over, as that of one symbol or of a full panel does; else 0."""
    if not isinstance(cells.array, pd.arrays.ArrowStringArray) or len(cells) < MANY_CELLS:
        return 0
    text = pa.chunked_array(cells)
    period = int(pc.index(text[: len(text) // 2], text[0], start=1).as_py())
    return period if period > 0 and text[period:].equals(text[:-period]) else 0


def read_days(table: Table, column: str) -> Dates:
    """NaT where a cell is blank, or the column absent."""
    if column not in table.rows:
        return np.full(len(table.rows), "NaT", "datetime64[D]")
    return parse_days(table, split(table.text(column))[0], column, may_be_blank=True)


def many_a_day(symbols: NDArray[Any], days: NDArray[Any], clocks: NDArray[Any]) -> bool:
    """Whether most do. All three are numbers."""
    if not len(days) or (clocks == clocks[0]).all():
        return False
    first = slice(SAMPLE_ROWS)
    pairs = (symbols[first].astype(np.int64) << 20) + days[first]  # of a symbol and a day
    stamps = np.sort((pairs << 26) + clocks[first], kind="stable")  # quick on runs in order
    pairs = stamps[np.append(True, stamps[1:] != stamps[:-1])] >> 26
    again = pairs[1:] == pairs[:-1]
    return 2 * int(np.count_nonzero(np.append(again, False) | np.append(False, again))) > len(pairs)


def split(cells: pd.Series) -> tuple[Coded, Coded]:
    """Into the day and the time. There are few distinct ones of either, so each is parsed once."""
    codes, distinct = factorize(cells)
    text = pc.utf8_trim(pa.array(distinct.astype("str"), pa.string()).fill_null(""), "'=\" \t\u00a0\u3000")
    if pc.any(pc.match_substring_regex(text, r"^\d+[.,]\d+$|^\d{8}.")).as_py():
        text = pa.array(spell_out(text.to_pandas()), pa.string())

    if not pc.any(pc.match_substring(text, ":")).as_py():
        return Coded(codes, text.to_numpy(zero_copy_only=False).tolist()), Coded(np.zeros(len(codes), np.int8), [""])
    day, clock = (coded(pd.array(part, "str")) for part in pc.extract_regex(text, DAY_AND_TIME).flatten())
    return Coded(day.codes[codes], day.texts), Coded(clock.codes[codes], clock.texts)


def coded(cells: Any) -> Coded:
    codes, texts = pd.factorize(cells)
    return Coded(codes, texts.tolist())


def spell_out(text: pd.Series) -> pd.Series:
    """Times that are written as one number."""
    text = text.str.replace(r"^(\d+)\.0$", r"\1", regex=True).str.replace(RUN_TOGETHER, r"\1 \2:\3\4", regex=True)
    if (serial := text.str.match(SERIAL)).any():
        seconds = 86_400 * text[serial].str.replace(",", ".").astype(float).to_numpy()
        minutes = np.rint(seconds / 60)  # four decimals of a day are good to five seconds
        seconds = 60 * minutes if (np.abs(seconds - 60 * minutes) < 4.5).all() else np.rint(seconds)
        text[serial] = (EXCEL_EPOCH + seconds.astype("timedelta64[s]")).astype(str)
    if (unix := text.str.match(UNIX)).any():
        seconds = text[unix].str.replace(r"^(1\d{9}|[3-9]\d{8}).*", r"\1", regex=True).astype(int).to_numpy()
        text[unix] = np.datetime_as_string(seconds.astype("datetime64[s]"), timezone="UTC")
    return text


def on_the_clock(table: Table, days: Dates, cells: Coded, zone: str | None) -> Dates:
    """A time with a zone is converted to `zone`. One without is taken for a time there, unless the format says."""
    text = pd.Series(cells.texts, dtype="str").str.upper().replace(["", "0"], "0:00")
    text = text.str.replace("^上午 ?(.*)", r"\1AM", regex=True).str.replace("^下午 ?(.*)", r"\1PM", regex=True)
    parts = text.str.extract(CLOCK)
    hour, minute, second, zone_hour, zone_minute = (parts[i].astype(float).fillna(0) for i in (0, 1, 2, 6, 7))
    unread = (parts[0].isna() | (hour > 23) | (minute > 59) | (second > 59)).to_numpy()[cells.codes]
    table.flag("bad-date", unread, lambda row: f"the time is {cells.at(row)!r}. Write it as 09:35:00.")
    hour = hour.where(parts[3].isna(), hour % 12 + 12 * (parts[3] == "PM"))
    offset = (3600 * zone_hour + 60 * zone_minute) * np.where(parts[5] == "-", -1, 1)
    seconds, offsets = (s.to_numpy("timedelta64[s]")[cells.codes] for s in (3600 * hour + 60 * minute + second, offset))
    moments: Dates = np.where(unread, np.datetime64("NaT"), days + seconds)
    zoned = (parts[4].notna() | parts[5].notna()).to_numpy()[cells.codes]
    if zone and zoned.any():
        moments[zoned] = pd.DatetimeIndex((moments - offsets)[zoned], tz="UTC").tz_convert(zone).tz_localize(None)
    if zone and table.format.timezone not in (None, zone):
        local = pd.DatetimeIndex(moments[~zoned]).tz_localize(table.format.timezone, False, "shift_forward")
        moments[~zoned] = local.tz_convert(zone).tz_localize(None)
    return moments
