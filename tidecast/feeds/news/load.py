"""The headlines of a run: its files and its archive, mapped to its instruments. Nothing is fetched or written."""

from collections.abc import Sequence

import pandas as pd

from tidecast.feeds.news.archive import read_archive
from tidecast.feeds.news.history import read_history
from tidecast.feeds.news.mentions import Mentions
from tidecast.feeds.news.settings import Sources
from tidecast.feeds.news.stories import COLUMNS, UNTAGGED, no_history, spelled, superseded, without_reprints
from tidecast.market.headlines import MARKET_WIDE, Headlines
from tidecast.market.symbols import Instrument, Market


def load_headlines(sources: Sources, instruments: Sequence[Instrument], market: Market) -> Headlines:
    """The table also has a `score`, NaN unless a file gave one."""
    symbols = {instrument.symbol for instrument in instruments}
    rows, notes = no_history(), list[str]()
    if sources.files is not None:
        rows, notes = read_history(sources.files, symbols, market, sources.zone(market))
    if sources.archive or sources.rss or sources.akshare:
        if sources.archive_path.exists():
            imported, polled = read_archive(sources.archive_path)
            rows = pd.concat([rows, imported[~superseded(imported, rows)], polled], ignore_index=True)
        else:
            notes.append(f"There is no news archive at {sources.archive_path}. `tidecast news fetch` starts one.")

    rows = rows[list(COLUMNS)]
    untagged, traded = rows["symbol"] == UNTAGGED, rows["symbol"].isin(symbols)
    if len(strangers := rows["symbol"][~untagged & ~traded]):
        notes.append(f"Headlines on symbols without bars, left out: {len(strangers):,}, such as {strangers.min()}.")
    if idle := sorted(symbol for symbol in sources.aliases if spelled(symbol, market) not in symbols):
        notes.append(f"Symbols in news.aliases without bars: {len(idle):,}, such as {idle[0]}.")
    rows = pd.concat([rows[traded], mapped(rows[untagged], Mentions(instruments, sources.aliases, market))])
    rows = rows.sort_values(["known_at", "symbol"], kind="stable", ignore_index=True)
    kept = without_reprints(rows)
    if len(kept) < len(rows):
        notes.append(f"Repeated headlines, left out: {len(rows) - len(kept):,}.")
    return Headlines(kept.reset_index(drop=True), notes)


def mapped(rows: pd.DataFrame, mentions: Mentions) -> pd.DataFrame:
    rows = rows.drop(columns="symbol").reset_index(drop=True)
    return rows.join(mentions.in_texts(rows["text"])).fillna({"symbol": MARKET_WIDE})
