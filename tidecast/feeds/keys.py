"""The symbol of each row, and tables joined into one set of rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.errors import TidecastError
from tidecast.feeds.filenames import CODE_IN_NAME
from tidecast.feeds.header import Headings
from tidecast.feeds.sources import expand
from tidecast.feeds.table import Table, read_table
from tidecast.feeds.times import factorize
from tidecast.market.symbols import Instrument, Market, identify

MAX_SYMBOLS = 50_000  # in a file
EXCEL_TEXT = re.compile(r"""^(?:'(.*)|="(.*)"|(\d+)\.0)$""")  # how spreadsheets dress a code
SHARED_CODE = re.compile(r"0{3}\d{3}")  # a Shenzhen stock, or a Shanghai index
INDEX_NAME = re.compile("指数|[综成]指|上证|中证|沪深|科创\\d")

Reader = Callable[[Table, pd.Series, Market], pd.DataFrame]  # of a table, given its symbols and their market


def read_tables(
    source: Any,
    headings: Headings,
    needed: Sequence[str],
    market: Market | None,
    read: Reader,
    key: str = "date",
    only: Sequence[str] = (),
    sparse: bool = False,
) -> tuple[pd.DataFrame, list[Table]]:
    """The rows, with a `symbol`, indexed by table and line. A table may leave out the `only` symbol.

    If `sparse`, a row that lacks the one `needed` cell is not read, unless its date is text and may settle the others'.
    """
    tables, frames, parts = [], [], list(expand(source))
    for part, default in parts:
        table = read_table(part, headings, needed, key)
        if sparse and table.rows[key].dtype.kind == "M" and (blank := table.rows[needed[0]].isna().to_numpy()).any():
            table = replace(table, rows=table.rows.take(np.flatnonzero(~blank)))
        if len(only) == len(parts) == 1 and not CODE_IN_NAME.fullmatch(default):
            default = only[0]
        symbols, instruments = read_symbols(table, market, default)
        tables.append(replace(table, instruments=instruments))
        frames.append(read(table, symbols, instruments[0].market if instruments else "plain").assign(symbol=symbols))
    rows = pd.concat(frames)
    places = [np.arange(len(frames)).repeat([len(frame) for frame in frames]), rows.index.to_numpy()]
    # As concat's own keys, without hashing every line number.
    index = pd.MultiIndex([range(place.max(initial=0) + 1) for place in places], places, verify_integrity=False)
    return rows.set_axis(index), tables


def read_symbols(table: Table, market: Market | None, default: str) -> tuple[pd.Series, list[Instrument]]:
    """Each row's symbol in our spelling, and the instruments. `default` serves where there is no such column."""
    codes, instruments = code_symbols(table, market, default)
    places, names = pd.factorize(np.array([instrument.symbol for instrument in instruments], object), sort=True)
    symbols = pd.Categorical.from_codes(places.astype(np.int32).take(codes), pd.Index(names, "str"), validate=False)
    return pd.Series(symbols, table.rows.index, copy=False), instruments


def code_symbols(table: Table, market: Market | None, default: str) -> tuple[NDArray[np.int32], list[Instrument]]:
    """The instruments, and which is each row's: -1 where the table gathers a bad cell."""
    if "symbol" not in table.rows:
        try:
            return np.zeros(len(table.rows), np.int32), [identify(as_meant(default, table, 0, default), market)]
        except ValueError as error:
            raise TidecastError(f"{table.name} has no symbol column, so its name is used: {error}") from None
    codes, names = factorize(table.rows["symbol"])
    if len(names) > MAX_SYMBOLS:
        raise TidecastError(
            f"{table.name} has {len(names):,} symbols, over the limit of {MAX_SYMBOLS:,}. "
            "Check that its symbol column is the right one, or leave some out."
        )
    instruments, places, faults = [], np.full(len(names), -1, np.int32), {}
    for code, cell in enumerate(names.astype("str").fillna("").tolist()):
        name = cell.strip() if (dressed := EXCEL_TEXT.match(cell.strip())) is None else dressed.expand(r"\1\2\3")
        try:
            row = int(np.argmax(codes == code)) if SHARED_CODE.fullmatch(name) and "name" in table.rows else 0
            instruments.append(identify(as_meant(name, table, row, default), market))
            places[code] = len(instruments) - 1
        except ValueError as error:
            faults[code] = str(error) if name else "the symbol is missing. Give each row one."
    if faults:
        table.flag("bad-symbol", (places < 0)[codes], lambda row: faults[codes[row]])
        return places[codes], instruments
    return codes.astype(np.int32, copy=False), instruments


def as_meant(code: str, table: Table, row: int, default: str) -> str:
    """The file's name restores zeros that Excel dropped. An index is told by its name from the stock with its code."""
    if code.isdigit() and re.sub(r"\D", "", default) == code.zfill(6):
        code = default
    if not SHARED_CODE.fullmatch(code):
        return code
    name = table.rows["name"].iloc[row] if "name" in table.rows and len(table.rows) else table.header.title
    return f"{code}.SH" if INDEX_NAME.search(str(name)) else code


def without_repeats(rows: pd.DataFrame, tables: list[Table], cure: str) -> pd.DataFrame:
    """Drops copies of a row, and refuses rows that disagree. The index holds each row's table and line."""
    keys = [key for key in ("symbol", "date") if key in rows]
    repeated = rows.duplicated(keys, keep=False).to_numpy()
    if not repeated.any():
        return rows
    distinct = rows[repeated].drop_duplicates()
    clashes = distinct[distinct.duplicated(keys, keep=False)]
    if len(clashes):
        clash = clashes[keys].iloc[0]
        (number, line), (later, later_line) = clashes[(clashes[keys] == clash).all(axis=1)].index[:2]
        tables[later].fail_at(later_line, told_twice(clash, tables[number].place(line), cure))
    return rows[~rows.duplicated(keys).to_numpy()]


def told_twice(keys: Iterable[object], place: str, cure: str) -> str:
    return f"{' on '.join(map(str, keys)).removesuffix(' 00:00:00')} is already in {place}, with other figures. {cure}"
