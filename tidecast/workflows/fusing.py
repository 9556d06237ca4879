"""From the [news] section to scored headlines, and from those to a fused forecast."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tidecast.analysis.news import NewsEffect, Story
from tidecast.errors import TidecastError
from tidecast.market.headlines import Headlines, first_seen_by
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import fusion
from tidecast.models.contract import Model
from tidecast.models.settings import Training
from tidecast.models.walkforward import Forecasts, walk_forward
from tidecast.workflows.choices import News

if TYPE_CHECKING:
    from tidecast.analysis.evaluation import Evaluation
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


@dataclass(frozen=True)
class Fused:
    forecasts: Forecasts
    mood: fusion.Mood
    weights: Floats | None = None  # (bar, 2), of a shift

    def effect(self, reading: Reading, without: "Evaluation", first: int) -> NewsEffect:
        scored, seen = ~np.isnan(without.scores), int((reading.table["bar"] >= first).sum())
        share = float((scored & ~np.isnan(self.mood.sentiment)).sum() / max(scored.sum(), 1))
        weights = None if self.weights is None else self.weights[-1].tolist()
        return NewsEffect(without, seen, share, weights, reading.stories(first))


def fuse(
    plain: Forecasts, reading: Reading, news: News, model: object, panel: Panel, training: Training, first: int
) -> Fused:
    """Where there is no news, the forecast is the plain one."""
    mood = fusion.mood_of(reading.table, panel)
    if news.fusion == "none":
        return Fused(plain, mood)
    if news.fusion == "shift":
        if news.weight is None:
            weights = fusion.fit_weights(mood, plain.scores, panel, training, first)
        else:
            weights = np.full((len(panel.dates), 2), news.weight)
        return Fused(replace(plain, by_seed=plain.by_seed + fusion.shift(mood, weights)), mood, weights)
    informed = walk_forward(*fusion.as_features(mood, panel, check_learns(model)), training)
    both = Forecasts(
        np.where(np.isnan(mood.sentiment), plain.by_seed, informed.by_seed),
        plain.training_windows + informed.training_windows,
        plain.trained + informed.trained,
        plain.cached + informed.cached,
        plain.failures + [f"with news, {failure}" for failure in informed.failures],
        informed.insights,
    )
    return Fused(both, mood)


def check_learns(model: object) -> Model:
    if not (isinstance(model, Model) and model.learns):
        raise TidecastError('news.fusion = "feature" needs a model that learns here. Set it to "shift".')
    return model
