"""The day, and for intraday rows the time, of each row of a table."""

import numpy as np
import pandas as pd

from tidecast.feeds.table import Table
from tidecast.market.rules import SESSIONS, Dates
from tidecast.market.symbols import Market

TIME_OF_DAY = r"[ T,]+\d{1,2}:\d\d.*$"
RUN_TOGETHER = r"^(\d{8})[ T]?(\d\d)(\d\d)(\d\d)?(?:000)?$"
CLOCK = r"^(\d{1,2}):?(\d\d)(?::?(\d\d))?(?:\.\d+)? ?([AP]M)? ?(?:(Z|UTC|GMT)|([+-])(\d\d):?(\d\d)?)?$"
LATE_IN_UTC = r"^(?:1[5-9]|2\d):[\d:.]+ ?(?:Z|UTC|\+00:?00)$"
YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)$"
EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def read_moments(table: Table, symbols: pd.Series, market: Market, intraday: bool | None = None) -> Dates:
    """Days; or seconds on the exchange's clock, if `intraday` or if symbols mostly have several times a day."""
    cells = table.rows["date"]
    if pd.api.types.is_datetime64_dtype(cells) and cells.notna().all() and "clock" not in table.rows:
        moments = np.asarray(cells.to_numpy("datetime64[s]"))
        days = moments.astype("datetime64[D]")
        return moments if intraday or (intraday is None and many_a_day(symbols, days, moments - days)) else days

    day_texts, clock_texts = split(cells)
    days = parse_days(table, day_texts, "date")
    if "clock" in table.rows:
        dated, clock_texts = split(table.rows["clock"])
        clock_texts = clock_texts if any(clock_texts.categories) else dated
    if intraday or (intraday is None and many_a_day(symbols, days, clock_texts.codes)):
        return on_the_clock(table, days, clock_texts, market)
    # A daily row keeps the date of its own clock.
    late = np.asarray(clock_texts.categories.str.contains(LATE_IN_UTC))[clock_texts.codes]
    if late.any():
        stamp = cells[late].iloc[0]
        table.fail(late, f"{stamp} is already the next day in Asia. Write plain dates, or use the exchange's zone.")
    return days


def read_days(table: Table, column: str) -> Dates:
    """NaT where a cell is blank, or the column absent."""
    if column not in table.rows:
        return np.full(len(table.rows), "NaT", "datetime64[D]")
    return parse_days(table, split(table.text(column))[0], column, may_be_blank=True)


def many_a_day(symbols: pd.Series, days: Dates, clocks: Dates) -> bool:
    if not len(days) or (clocks == clocks[0]).all():
        return False
    stamps = pd.DataFrame({"symbol": symbols.array, "day": days, "clock": clocks}).drop_duplicates()
    return bool(stamps.duplicated(["symbol", "day"], keep=False).mean() > 0.5)


def split(cells: pd.Series) -> tuple[pd.Categorical, pd.Categorical]:
    """Into the day and the time. There are few distinct ones of either, so each is parsed once."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(distinct).astype("str").fillna("").str.strip().str.strip("'=\"")
    text = text.str.replace(r"^(\d+)\.0$", r"\1", regex=True).str.replace(RUN_TOGETHER, r"\1 \2:\3\4", regex=True)
    day = text.str.replace(TIME_OF_DAY, "", regex=True)
    clock = text.str.replace(r"^.*?[ T,]+(\d{1,2}:\d\d.*)$|^.*$", r"\1", regex=True)
    return pd.Categorical(day).take(codes), pd.Categorical(clock).take(codes)


def parse_days(table: Table, cells: pd.Categorical, column: str, may_be_blank: bool = False) -> Dates:
    text = pd.Series(cells.categories).str.replace("[年月]", "-", regex=True).str.replace("日", "")
    parts = text.str.extract(YEAR_LAST)
    year_last = parts[0].notna()
    day_first, month_first = (parts[0].astype(float) > 12).any(), (parts[1].astype(float) > 12).any()
    if year_last.any() and day_first == month_first and not parts[0].equals(parts[1]):
        unsure = year_last.to_numpy()[cells.codes]
        table.fail(unsure, f"{cells[unsure][0]} could be day first or month first. Write dates as 2024-03-04.")
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    spelled = month + "/" + day + "/" + parts[2]
    days = pd.to_datetime(spelled, format="%m/%d/%Y", errors="coerce").where(
        parts[2].str.len() == 4, pd.to_datetime(spelled, format="%m/%d/%y", errors="coerce")
    )
    serial = text.str.fullmatch(r"\d{5}")
    days[serial] = EXCEL_EPOCH + pd.to_timedelta(text[serial].astype(int), unit="D")
    # Only whole dates: pandas would take "2024-03" for the first of the month, and so early.
    whole = text.str.fullmatch(r"\d{8}|\d{4}[-/.]\d\d?[-/.]\d\d?|.*[A-Za-z]{3}.*\d+\D+\d+|\d+\W*[A-Za-z]{3,}\W*\d+")
    days[whole] = pd.to_datetime(text[whole], format="mixed", errors="coerce")

    # Vendors write a far date, or zeros, for one that has not come.
    blank = text.str.fullmatch(r"|0+|0000.00.00|(2[2-9]|[3-9]\d)\d\d\D?\d\d\D?\d\d") & may_be_blank
    unread = (~days.dt.year.between(1700, 2200) & ~blank).to_numpy()[cells.codes]
    if unread.any():
        name = "date" if column == "date" else f"{column} date"
        table.fail(unread, f"the {name} is {cells[unread][0]!r}. Write it as 2024-03-04.")
    return np.asarray(days.mask(blank).to_numpy("datetime64[D]")[cells.codes])


def on_the_clock(table: Table, days: Dates, cells: pd.Categorical, market: Market) -> Dates:
    """A time with a zone is converted to the exchange's, and one without is taken for the exchange's."""
    text = pd.Series(cells.categories).str.upper().replace("", "0:00")
    parts = text.str.extract(CLOCK)
    hour, minute, second, zone_hour, zone_minute = (parts[i].astype(float).fillna(0) for i in (0, 1, 2, 6, 7))
    unread = (parts[0].isna() | (hour > 23) | (minute > 59) | (second > 59)).to_numpy()[cells.codes]
    if unread.any():
        table.fail(unread, f"the time is {cells[unread][0]!r}. Write it as 09:35:00.")
    hour = hour.where(parts[3].isna(), hour % 12 + 12 * (parts[3] == "PM"))
    offset = (3600 * zone_hour + 60 * zone_minute) * np.where(parts[5] == "-", -1, 1)
    seconds, offsets = (s.to_numpy("timedelta64[s]")[cells.codes] for s in (3600 * hour + 60 * minute + second, offset))
    moments: Dates = days + seconds
    zoned = (parts[4].notna() | parts[5].notna()).to_numpy()[cells.codes]
    if market != "plain" and zoned.any():
        in_utc = pd.DatetimeIndex((moments - offsets)[zoned], tz="UTC")
        moments[zoned] = in_utc.tz_convert(SESSIONS[market].zone).tz_localize(None)
    return moments
