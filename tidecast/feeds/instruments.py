"""The instruments table: what a code cannot tell."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tidecast.feeds.header import Headings
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.rows import Positions, Rows
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_days
from tidecast.market.symbols import Instrument, Market

HEADINGS: Headings = {
    "name": ["name", "codename", "名称", "股票名称", "证券简称", "股票简称"],
    "board": ["board"],
    "currency": ["currency", "货币"],
    "lot": ["lot", "lotsize", "boardlot", "每手股数", "买卖单位"],
    "listed": ["listed", "listdate", "listeddate", "listingdate", "ipodate", "上市日期"],
    "delisted": ["delisted", "delistdate", "delisteddate", "delistingdate", "outdate", "退市日期"],
    "t0": ["t0", "tplus0", "tpluszero", "sameday"],
    "limit": ["limit", "pricelimit", "涨跌幅限制"],
}
MARKET_BOARDS: dict[Market, dict[str, str]] = {
    "cn": {board: board for board in ("main", "chinext", "star", "bse", "etf", "index")},
    "hk": {"main": "hk", "etf": "hk-etf", "index": "index"},
    "us": {"main": "us", "etf": "us", "index": "index"},
}


def describe(source: Any, instruments: dict[str, Instrument], market: Market | None) -> dict[str, Instrument]:
    """`instruments`, with what the table says of them. It may list others too."""
    rows, tables = read_tables(source, HEADINGS, list(HEADINGS), market, read_facts, key="symbol")
    rows = without_repeats(rows, tables, "Keep one row for each symbol.")
    described = dict(instruments)
    for (number, line), row in rows[rows["symbol"].isin(instruments)].astype(object).iterrows():
        instrument, facts = instruments[row["symbol"]], row.dropna().to_dict()
        if "board" in facts and instrument.market in MARKET_BOARDS:
            boards = MARKET_BOARDS[instrument.market]
            if facts["board"] not in boards:
                tables[number].fail_at(line, f"board is {facts['board']!r}. Write one of: {', '.join(boards)}.")
            instrument = replace(instrument, board=boards[facts["board"]])
        rules = {rule: facts[rule] for rule in ("lot", "limit") if rule in facts}
        if "t0" in facts:
            rules["t_plus_one"] = not facts["t0"]
        described[instrument.symbol] = replace(
            instrument,
            rules=rules if instrument.market != "plain" else {},
            **{fact: facts[fact] for fact in ("name", "currency") if fact in facts},
            **{fact: facts[fact].date() for fact in ("listed", "delisted") if fact in facts},
        )
    return described


def read_facts(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
    lot, t0, limit = table.numbers("lot"), table.numbers("t0"), table.numbers("limit")
    listed, delisted = read_days(table, "listed"), read_days(table, "delisted")
    problems = {
        "lot must be a whole number of shares, from 1 to a million.": (lot < 1) | (lot > 1e6) | (lot % 1 > 0),
        "t0 must be 1 for same-day resale, or 0.": (t0 != 0) & (t0 != 1) & ~np.isnan(t0),
        "limit is a fraction: write 0.2 for 20%.": (limit < 0) | (limit >= 1),
        "it is delisted before it is listed. Correct one of the dates.": delisted < listed,
    }
    table.refuse(problems)
    return pd.DataFrame(
        {
            "name": table.text("name"),
            "board": table.text("board").str.lower(),
            "currency": table.text("currency").str.upper().replace("RMB", "CNY"),
            **{"lot": lot, "t0": t0, "limit": limit, "listed": listed, "delisted": delisted},
        }
    )


def check_lifetimes(rows: Rows, bars: list[Positions]) -> None:
    """A trade outside a listing means that a date is wrong, or that the code was used twice."""
    cure = "Correct the date in data.instruments, or leave out those bars."
    for instrument, own in zip(rows.instruments, bars, strict=True):
        if instrument.listed or instrument.delisted:
            trades = own[(rows["volume"][own] != 0) & ~rows.suspended[own]]
            days = rows.moments[trades].astype("datetime64[D]")
            for wrong, when in (
                (days < np.datetime64(instrument.listed, "D"), f"before its listing on {instrument.listed}"),
                (days > np.datetime64(instrument.delisted, "D"), f"after its delisting on {instrument.delisted}"),
            ):
                rows.flag("outside-listing", trades[wrong], f"{instrument.symbol} trades {when}. {cure}")
