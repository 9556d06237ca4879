"""The rows that every source yields, and when two of them are one story."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tidecast.feeds.news.stamps import MOMENT
from tidecast.market import symbols
from tidecast.market.symbols import Market

UNTAGGED = ""  # in place of a symbol, until the text has been searched for one
COLUMNS = {"known_at": MOMENT, "published": MOMENT, "symbol": "str", "text": "str", "score": "float64"}
# A file's rows also have their stamp as `written`, before any zone is applied, and the span of that file.
HISTORY = {**COLUMNS, "written": "int64", "file_start": MOMENT, "file_end": MOMENT}
REPRINTS = pd.Timedelta(days=3)  # a weekend; a weekly column is news again
FILLER = "[^\\pL\\pN+%?.\u2212-]+|\\.+$"  # signs and points stay: -1.5% is not +15%
BATCH = 4_000_000  # characters


def no_history() -> pd.DataFrame:
    return pd.DataFrame(columns=list(HISTORY)).astype(HISTORY)


def spelled(tag: str, market: Market) -> str:
    """Our spelling. A tag that is no symbol stays as it is, and so matches no instrument."""
    return symbols.spelled(re.sub(r"^(\d+)\.0$", r"\1", tag), market)


def narrow(text: str) -> str:
    """Full-width letters, digits and signs as ASCII. NFKC would take ten times as long."""
    if text.isascii():
        return text
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32).copy()
    points[(points > 0xFF00) & (points < 0xFF5F)] -= 0xFEE0
    points[(points == 0x3000) | (points == 0xA0)] = ord(" ")
    return points.tobytes().decode("utf-32-le")


def in_batches(texts: pd.Series) -> Iterator[tuple[pd.Series, str]]:
    """Each batch, and its narrowed texts as lines. No text holds a line break."""
    for _, batch in texts.groupby(np.cumsum(texts.str.len().to_numpy()) // BATCH):
        yield batch, narrow("\n".join(batch.tolist()))


def gist(texts: pd.Series) -> pd.Series:
    """What a reprint has in common with its original."""
    lines = [pd.Series(text.lower().replace(" ", "").split("\n")) for _, text in in_batches(texts)]
    return pd.concat([texts[:0], *lines], ignore_index=True).str.replace(FILLER, "", regex=True)


def without_reprints(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` are in order of known_at. Whether one is kept hangs only on those before it."""
    codes, texts = pd.factorize(rows["text"])
    symbols, distinct = pd.factorize(rows["symbol"])
    stories = pd.factorize(gist(pd.Series(texts)))[0][codes] * len(distinct) + symbols
    keep = ~pd.Series(stories).duplicated(keep=False).to_numpy()
    places, moments = np.flatnonzero(~keep), rows["known_at"].astype("int64").to_numpy()
    # Counted from the last copy kept, or a daily headline would never be news again.
    fresh_from: dict[int, int] = {}
    window = REPRINTS // pd.Timedelta(microseconds=1)
    for place, story, moment in zip(places.tolist(), stories[places].tolist(), moments[places].tolist(), strict=True):
        if moment >= fresh_from.get(story, moment):
            keep[place], fresh_from[story] = True, moment + window
    return rows[keep]


def superseded(archived: pd.DataFrame, history: pd.DataFrame) -> pd.Series:
    """The archive's rows that the files still hold, or have corrected: a wrong time must not live on.

    A row from outside the span of a file is not corrected by it: that file has moved on, and this is a reprint.
    """
    story = ["symbol", "text"]
    archived = archived[[*story, "written", "known_at"]].reset_index(names="row")
    held = archived["row"].isin(archived.merge(history[[*story, "written"]].drop_duplicates())["row"])
    moved = archived[~held].merge(history[[*story, "file_start", "file_end"]].drop_duplicates())
    corrected = moved["row"][moved["known_at"].between(moved["file_start"], moved["file_end"])]
    return (held | archived["row"].isin(corrected)).set_axis(archived["row"])
