"""The date and the symbol of each row of a table."""

import re

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.table import Table
from tidecast.market.rules import Dates
from tidecast.market.symbols import Instrument, Market, identify

TIME_OF_DAY = r"[ T]+\d{1,2}:\d\d.*$"
LATE_IN_UTC = r"[ T](?:1[5-9]|2\d):[\d:.]+ ?(?:Z|UTC|\+00:?00)$"
YEAR_LAST = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)$"
EXCEL_TEXT = re.compile(r"""^(?:'(.*)|="(.*)")$""")  # how people keep a code's leading zeros
EXCEL_EPOCH = pd.Timestamp("1899-12-30")


def read_dates(table: Table) -> Dates:
    """Each row's date on its own clock: a time of day or a zone is dropped, never converted."""
    cells = table.rows["date"]
    if pd.api.types.is_datetime64_dtype(cells) and cells.notna().all():
        return np.asarray(cells.to_numpy("datetime64[D]"))
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(distinct).astype("str").str.strip().str.strip("'=\"")
    late = text.str.contains(LATE_IN_UTC)
    if late.any():
        table.fail(
            late.to_numpy()[codes],
            f"{text[late].iloc[0]} is already the next day in Asia. Write plain dates, or use the exchange's zone.",
        )
    text = text.str.replace(TIME_OF_DAY, "", regex=True).str.replace(r"^(\d{5}|\d{8})\.0$", r"\1", regex=True)
    text = text.str.replace("[年月]", "-", regex=True).str.replace("日", "")

    parts = text.str.extract(YEAR_LAST)
    year_last = parts[0].notna()
    day_first, month_first = (parts[0].astype(float) > 12).any(), (parts[1].astype(float) > 12).any()
    if year_last.any() and day_first == month_first and not parts[0].equals(parts[1]):
        table.fail(
            year_last.to_numpy()[codes],
            f"{text[year_last].iloc[0]} could be day first or month first. Write dates as 2024-03-04.",
        )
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

    unread = ~days.dt.year.between(1700, 2200)
    if unread.any():
        table.fail(
            unread.to_numpy()[codes], f"the date is {text.fillna('')[unread].iloc[0]!r}. Write it as 2024-03-04."
        )
    return np.asarray(days.to_numpy("datetime64[D]")[codes])


def read_symbols(table: Table, market: Market | None, default: str) -> tuple[pd.Series, list[Instrument]]:
    """Each row's symbol in our spelling, and the instruments. `default` serves where there is no such column."""
    codes, names = pd.factorize(table.rows.get("symbol", pd.Series(default, table.rows.index)))
    if (codes < 0).any():
        table.fail(codes < 0, "the symbol is missing. Give each row one.")
    instruments = []
    for code, name in enumerate(names):
        try:
            instruments.append(identify(EXCEL_TEXT.sub(r"\1\2", str(name)), market))
        except ValueError as error:
            if "symbol" not in table.rows:
                raise TidecastError(f"{table.name} has no symbol column, so its name is used: {error}") from None
            table.fail(codes == code, str(error))
    symbols = pd.array([instrument.symbol for instrument in instruments], "str").take(codes)
    return pd.Series(symbols, table.rows.index), instruments


def without_repeats(rows: pd.DataFrame, tables: list[Table]) -> pd.DataFrame:
    """Drops copies of a row, and refuses rows that disagree. The index holds each row's table and line."""
    repeated = rows.duplicated(["symbol", "date"], keep=False).to_numpy()
    if not repeated.any():
        return rows
    distinct = rows[repeated].drop_duplicates()
    clashes = distinct[distinct.duplicated(["symbol", "date"], keep=False)]
    if len(clashes):
        symbol, day = clashes["symbol"].iloc[0], clashes["date"].iloc[0]
        pair = clashes[(clashes["symbol"] == symbol) & (clashes["date"] == day)].index[:2]
        first, second = (f"{tables[number].name}, {tables[number].unit} {line}" for number, line in pair)
        raise TidecastError(
            f"{second}: {symbol} on {day:%Y-%m-%d} is already in {first}, with other figures. Keep one row "
            "for each symbol and day: add a symbol column, or resample intraday rows to days."
        )
    return rows[~rows.duplicated(["symbol", "date"]).to_numpy()]
