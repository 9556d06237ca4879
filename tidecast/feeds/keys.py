"""The symbol of each row, and tables joined into one set of rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.header import Headings
from tidecast.feeds.sources import CODE_IN_NAME, expand
from tidecast.feeds.table import Table, read_table
from tidecast.market.symbols import Instrument, Market, identify

EXCEL_TEXT = re.compile(r"""^(?:'(.*)|="(.*)")$""")  # how people keep a code's leading zeros

Reader = Callable[[Table, pd.Series, Market], pd.DataFrame]  # of a table, given its symbols and their market


def read_tables(
    source: Any,
    headings: Headings,
    needed: Sequence[str],
    market: Market | None,
    read: Reader,
    key: str = "date",
    only: Sequence[str] = (),
) -> tuple[pd.DataFrame, list[Table]]:
    """The rows, with a `symbol`, indexed by table and line. A table may leave out the `only` symbol."""
    tables, frames, parts = [], [], list(expand(source))
    for part, default in parts:
        table = read_table(part, headings, needed, key)
        if len(only) == len(parts) == 1 and not CODE_IN_NAME.fullmatch(default):
            default = only[0]
        symbols, instruments = read_symbols(table, market, default)
        tables.append(replace(table, instruments=instruments))
        frames.append(read(table, symbols, instruments[0].market if instruments else "plain").assign(symbol=symbols))
    return pd.concat(frames, keys=range(len(frames))), tables


def read_symbols(table: Table, market: Market | None, default: str) -> tuple[pd.Series, list[Instrument]]:
    """Each row's symbol in our spelling, and the instruments. `default` serves where there is no such column."""
    codes, names = pd.factorize(table.rows.get("symbol", pd.Series(default, table.rows.index)))
    table.refuse({"the symbol is missing. Give each row one.": codes < 0})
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
        what = " on ".join(map(str, clash)).removesuffix(" 00:00:00")
        tables[later].fail_at(
            later_line, f"{what} is already in {tables[number].place(line)}, with other figures. {cure}"
        )
    return rows[~rows.duplicated(keys).to_numpy()]
