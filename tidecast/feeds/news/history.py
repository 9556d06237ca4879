"""Past headlines, from CSV, Parquet or a DataFrame."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from tidecast.feeds.header import KEYS, Headings
from tidecast.feeds.news.stamps import read_stamps
from tidecast.feeds.news.stories import HISTORY, UNTAGGED, no_history, spelled
from tidecast.feeds.simulated import simulate
from tidecast.feeds.sources import expand
from tidecast.feeds.table import Table, read_table
from tidecast.feeds.texts import refuse_long_texts
from tidecast.market.symbols import Market, from_code

HEADINGS: Headings = {
    "date": [
        *("knownat", "firstseen", "published", "publishedat", "publishedutc", "timepublished", "publishtime"),
        *("publishdate", "publisheddate", "pubdate", "pubtime"),
        *("发布时间", "發佈時間", "发布日期", "datetime", "timestamp"),
        *KEYS["date"],
    ],
    "symbol": [*KEYS["symbol"], "symbols", "tickers", "stocks", "codes", "关键词"],
    "text": ["headline", "headlines", "title", "标题", "標題", "新闻标题", "新聞標題", "text", "content", "内容"],
    "score": ["score"],
}
TAG = re.compile(r"""[^\s,;|\[\]'"$\uff0c\uff1b\u3001]+""")


def read_history(
    source: Any, symbols: Collection[str], market: Market, zone: ZoneInfo
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each headline and tag, and notes on what was assumed."""
    simulated = isinstance(source, str) and source == "sample:simulated"
    parts = list(expand(simulate().headlines if simulated else source))
    # Any short word passes for a ticker, so names count as symbols only once one of them is traded.
    by_symbol = isinstance(source, dict) or any(name in symbols for _, name in parts)
    frames, dates_only = [no_history()], 0
    for part, name in parts:
        table = read_table(part, HEADINGS, ["text"])
        refuse_long_texts(table)
        text = table.text("text").str.replace(r"\s{2,}|[\t\r\n]", " ", regex=True)
        table, text = replace(table, rows=table.rows[text.notna()]), text.dropna()
        if text.empty:
            continue
        named = isinstance(source, dict) or (by_symbol and name == name.upper()) or is_code(name)
        rows = read_stamps(table, zone).assign(text=text, score=table.numbers("score"))
        known = rows["known_at"]
        rows = rows.assign(published=known, file_start=known.min(), file_end=known.max())
        frames.append(tagged(rows, table, name if named else UNTAGGED, symbols, market)[list(HISTORY)])
        dates_only += int(rows["date_only"].sum())
    notes = [f"Headlines with only a date, known from the end of that day: {dates_only:,}."] if dates_only else []
    return pd.concat(frames, ignore_index=True).astype(HISTORY), notes


def is_code(name: str) -> bool:
    """202401 is a month."""
    return from_code(name.upper()).market in ("cn", "hk") and not re.fullmatch(r"[12]\d+", name)


def tagged(rows: pd.DataFrame, table: Table, default: str, symbols: Collection[str], market: Market) -> pd.DataFrame:
    """A cell may hold several symbols, or none. `default` serves where there is no such column."""
    cells = table.rows.get("symbol", pd.Series(default, rows.index)).astype("str").fillna("").str.strip()
    codes, distinct = pd.factorize(cells)

    def tags(cell: str) -> list[str]:
        names = [cell] if cell.upper() in symbols else TAG.findall(cell.removeprefix("="))
        return list(dict.fromkeys(spelled(name, market) for name in names if name.strip("-"))) or [UNTAGGED]

    found = pd.Series([tags(cell) for cell in distinct.tolist()], name="symbol").explode().astype("str")
    return rows.assign(cell=codes).merge(found, left_on="cell", right_index=True)
