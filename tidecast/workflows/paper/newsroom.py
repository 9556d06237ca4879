"""An account's headlines: filed as they come, and scored when a decision is due to read them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tidecast.engine.journal.entries import places
from tidecast.engine.journal.store import Journal
from tidecast.market.blocks import EXTRA, Block
from tidecast.market.headlines import Headlines, decision_moments
from tidecast.market.panel import Panel
from tidecast.models.fusion import Mood, mood_of
from tidecast.models.settings import Training
from tidecast.workflows.choices import News
from tidecast.workflows.news_reading import STALE, score_headlines
from tidecast.workflows.paper.history import History

OWN, MARKET = "mood", "market mood"  # among the panel's columns


def as_text(moments: pd.Series) -> Sequence[str]:
    return list(moments.dt.tz_convert(None).to_numpy("datetime64[s]").astype(str))


def file_headlines(journal: Journal, table: pd.DataFrame) -> None:
    """A copy changes nothing."""
    columns = as_text(table["known_at"]), as_text(table["published"]), table["symbol"], table["text"], table["score"]
    names = ["known_at", "published", "symbol", "text", "given"]
    journal.add("headlines", names, zip(*columns, strict=True), "INSERT OR IGNORE")


def mood_in(panel: Panel) -> Mood:
    own, market = (panel.extras.get(name, np.full(panel.close.shape, np.nan)) for name in (OWN, MARKET))
    return Mood(own, np.fmax.reduce(market, axis=1, keepdims=True))


def read_headlines(journal: Journal, history: History, news: News, training: Training) -> None:
    """For the last bar's decision. One that came too late for its own bar counts for this one, unless it is stale."""
    moments = decision_moments(history.panel, news.decide_at)[-2:]
    before, moment = moments[0], moments[-1]
    unread = journal.run("SELECT id, known_at FROM headlines WHERE time IS NULL AND known_at < ?", str(moment))
    if not unread:
        return
    ids, relearns = [number for number, _ in unread], news.model == "returns"
    panel = history.whole() if relearns or min(when for _, when in unread) < str(before) else history.panel
    chosen = "known_at < ?" if relearns else "time IS NULL AND known_at < ?"
    table = journal.frame(
        f"SELECT id, known_at, published, symbol, text, given AS score FROM headlines WHERE {chosen}", str(moment)
    )
    table = table.assign(**{name: pd.to_datetime(table[name], utc=True) for name in ("known_at", "published")})
    table = table[table["symbol"].isin([*panel.symbols, ""])].sort_values(["known_at", "symbol"], kind="stable")
    read = score_headlines(Headlines(table), news, panel, training, []).table
    read = read[read["id"].isin(ids)]
    if journal.value("SELECT 1 FROM steps WHERE delivery IS NOT NULL"):
        read["bar"] = read["bar"].mask(read["known_at"] > pd.Timestamp(moment, tz="UTC") - STALE, len(panel.dates) - 1)

    times = panel.dates[read["bar"].to_numpy(int)].astype(str).tolist()
    journal.run("UPDATE headlines SET time = '' WHERE time IS NULL AND known_at < ?", str(moment))
    scored = zip(times, read["score"], read["id"], strict=True)
    journal.connection.executemany("UPDATE headlines SET time = ?, score = ? WHERE id = ?", scored)
    if times:
        rows = journal.frame("SELECT * FROM headlines WHERE time >= ? ORDER BY known_at, id", min(times))
        mood = mood_of(rows.assign(bar=places(rows, panel)[0]), panel)
        fields = {EXTRA + OWN: mood.own, EXTRA + MARKET: np.broadcast_to(mood.market, mood.own.shape)}
        history.note(Block(panel.dates, panel.symbols, fields)[int(read["bar"].min()) :])
