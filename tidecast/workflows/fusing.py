"""From scored headlines to a fused forecast."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from tidecast.analysis.news import NewsEffect
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import fusion
from tidecast.models.contract import Model
from tidecast.models.settings import Training
from tidecast.models.walkforward import Forecasts, walk_forward
from tidecast.workflows.choices import News
from tidecast.workflows.news_reading import Reading

if TYPE_CHECKING:
    from tidecast.analysis.evaluation import Evaluation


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
