"""From the [news] section to scored headlines."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tidecast.analysis.news import Story
from tidecast.market.headlines import Headlines, first_seen_by
from tidecast.market.panel import Panel
from tidecast.models.settings import Training
from tidecast.workflows.choices import News

if TYPE_CHECKING:
    from tidecast.models.sentiment import Scorer


STALE = pd.Timedelta(days=4)  # a feed's first poll brings its whole back list
STORIES_SHOWN = 10  # of each sign


@dataclass(frozen=True)
class Reading:
    """The headlines that some decision sees, with the `bar` of the first and their `score`, which is 0 if neutral."""

    table: pd.DataFrame
    scorer: "Scorer | None"

    def stories(self, first: int) -> list[Story]:
        """The strongest from bar `first` on."""
        rows = self.table[(self.table["bar"] >= first) & (self.table["score"] != 0)]
        ends = pd.concat([rows.nlargest(STORIES_SHOWN, "score"), rows.nsmallest(STORIES_SHOWN, "score")])
        ends = ends.drop_duplicates("text").sort_values("score", ascending=False, kind="stable")
        explain = self.scorer.explain if self.scorer else lambda _: []
        return [
            Story(row.known_at, row.symbol, row.text, row.score, [] if row.given else explain(row.text)[:4])
            for row in ends.itertuples()
        ]


def read_news(news: News, panel: Panel, training: Training, notes: list[str]) -> Reading:
    from tidecast.feeds.news.load import load_headlines

    headlines = load_headlines(news, panel.instruments, panel.market)
    notes += headlines.notes
    return score_headlines(headlines, news, panel, training, notes)


def score_headlines(headlines: Headlines, news: News, panel: Panel, training: Training, notes: list[str]) -> Reading:
    from tidecast.models import sentiment

    table = headlines.table.assign(bar=first_seen_by(headlines.table["known_at"], panel, news.decide_at))
    stale = table["known_at"] - table["published"] > STALE
    notes += [f"Headlines first seen over {STALE.days} days late, and left out: {stale.sum():,}."] * bool(stale.any())
    # Bar 0 would take all that came before the bars.
    table = table[~stale & table["bar"].between(1, len(panel.dates) - 1)].reset_index(drop=True)
    scores = np.array(table.get("score", np.full(len(table), np.nan)), float)
    given, scorer = ~np.isnan(scores), None
    notes += ["The headlines' own scores are taken on trust."] * bool(given.any())
    if news.model == "returns":
        scores[~given] = sentiment.walk_forward_scores(Headlines(table), panel, training, news.decide_at)[~given]
    elif not given.all():
        scorer = sentiment.builtin() if news.model == "built-in" else sentiment.load(news.model)
        unseen = ~given
        if scorer.learnt_until is not None:
            unseen &= (table["known_at"] > scorer.learnt_until).to_numpy()
            notes.append(
                f"The news model learnt up to {scorer.learnt_until:%Y-%m-%d}, and scores only later headlines."
            )
        codes, texts = pd.factorize(table["text"][unseen])
        found = scorer.score(texts.tolist())[codes] if len(texts) else np.zeros(0)
        scores[unseen] = np.where(np.abs(found) > scorer.band, found, 0)
    return Reading(table.assign(score=scores, given=given).dropna(subset="score"), scorer)
