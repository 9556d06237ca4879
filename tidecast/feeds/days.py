"""Dates as people write them."""

import re
from datetime import date
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.feeds.table import Table
from tidecast.market.rules import Dates

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAY = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|\W+((星期|周|週)?[一二三四五六日天]|(mon|tue|wed|thu|fri|sat|sun)[a-z]*)\W*$"
)
NUMBERED = re.compile(r"(\d{1,4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d{1,4})[日.]?|(\d{4})(\d\d)(\d\d)")
NAMED = re.compile(r"(?:([a-z]{3})[a-z]*\W*(\d+)(?:st|nd|rd|th)?\W+|(\d+)(?:st|nd|rd|th)?\W*([a-z]{3})[a-z]*\W*)(\d+)")
NOT_YET = re.compile(r"|0+|0000.00.00|(2[2-9]|[3-9]\d)\d\d\D?\d\d\D?\d\d")  # vendors write zeros or a far date
EXCEL_EPOCH = np.datetime64("1899-12-30")
ORDERS = ["dmy", "mdy", "ymd"]
MAX_LENGTH = 100  # of a date; the patterns take time as its square
NO_DAY = np.iinfo(np.int64).min  # NaT


class Coded(NamedTuple):
    """A column with few distinct texts. A Categorical would spend longer checking them than they take to parse."""

    codes: NDArray[np.signedinteger]
    texts: list[str]

    def at(self, row: int) -> str:
        return self.texts[int(self.codes[row])]


def parse_days(table: Table, cells: Coded, column: str, may_be_blank: bool = False) -> Dates:
    texts = cells.texts
    readings = np.fromiter(chain.from_iterable(map(read_day, texts)), np.int64).reshape(-1, 3).T.view("datetime64[D]")
    order, doubtful = table.format.date_order or settle(readings), np.zeros(len(texts), bool)
    if order is None:
        doubtful = (readings[0] != readings[1]) & ~np.isnat(readings[:2]).all(axis=0)
        cure = 'Write dates as 2024-03-04, or set data.date_order to "dmy" or "mdy".'
        first = np.arange(len(cells.codes)) == np.argmax(doubtful[cells.codes])
        table.flag("bad-date", first, lambda row: f"{cells.at(row)} could be day first or month first. {cure}")
    days = np.where(doubtful, np.datetime64("NaT"), readings[ORDERS.index(order or "dmy")])
    unread = np.isnat(days) & ~doubtful
    if may_be_blank:
        blank = np.array([bool(NOT_YET.fullmatch(text)) for text in texts], bool)
        days[blank], unread = np.datetime64("NaT"), unread & ~blank
    name = "date" if column == "date" else f"{column} date"
    table.flag(
        "bad-date", unread[cells.codes], lambda row: f"the {name} is {cells.at(row)[:60]!r}. Write it as 2024-03-04."
    )
    if order and (readings.view(np.int64) != readings.view(np.int64)[0]).any():
        table.facts["date_order"] = order
    return np.asarray(days[cells.codes])


def settle(readings: Dates) -> str | None:
    """The order that the dates bear out, given each one's reading in each."""
    readings = readings[:, ~np.isnat(readings).all(axis=0)]
    days, valid = readings.view(np.int64), ~np.isnat(readings)
    if not days.size:
        return "dmy"
    spans = [np.ptp(day[good]) if good.any() else np.inf for day, good in zip(days, valid, strict=True)]
    # 24/01/12 and 24/01/15 are three days apart, rather than three years.
    if valid[2].all() and all(2 * spans[2] < spans[other] or not valid[other].all() for other in (0, 1)):
        return "ymd"
    day_first, month_first = (valid[0] & ~valid[1]).any(), (valid[1] & ~valid[0]).any()
    if day_first != month_first or (days[0] == days[1]).all():
        return "mdy" if month_first else "dmy"
    # The first of each month, rather than twelve days of each January.
    monthly = [len(row) > 12 and (row == row.astype("datetime64[M]")).all() for row in readings[:2]]
    return ORDERS[monthly.index(True)] if any(monthly) else None


@lru_cache(100_000)
def read_day(text: str) -> tuple[int, ...]:
    """Days since 1970, in each of the orders. Only whole dates: 2024-03 as the first of March would be early."""
    if len(text) > MAX_LENGTH:
        return (NO_DAY,) * 3
    text = WEEKDAY.sub("", text.lower())
    if re.fullmatch(r"\d{5}", text, re.ASCII):
        return (int(text) + int(EXCEL_EPOCH.astype(int)),) * 3
    if parts := NAMED.fullmatch(text):
        month, day, year = parts[1] or parts[4], parts[2] or parts[3], parts[5]
        day, year = (year, day) if len(day) == 4 else (day, year)
        return (count_days(year, str(MONTHS.index(month) + 1) if month in MONTHS else "0", day),) * 3
    if not (parts := NUMBERED.fullmatch(text)):
        return (NO_DAY,) * 3
    first, second, third = filter(None, parts.groups())
    if len(first) > 2 or "年" in text:
        return (count_days(first, second, third),) * 3
    return count_days(third, second, first), count_days(third, first, second), count_days(first, second, third)


def count_days(year: str, month: str, day: str) -> int:
    # Taiwan counts its years from 1912.
    full = int(year[:5]) + {2: 1900 if year > "68" else 2000, 3: 1911 if year < "150" else 0}.get(len(year), 0)
    try:
        return (date(full, int(month), int(day[:5])) - date(1970, 1, 1)).days if 1700 <= full <= 2200 else NO_DAY
    except ValueError:
        return NO_DAY
