"""Sentiment into any model's forecasts: as a weighted shift, or as a feature."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from tidecast.market.headlines import MARKET_WIDE, DecideAt
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import Model
from tidecast.models.dataset import labels_of, sources_of
from tidecast.models.ensemble import Ensemble
from tidecast.models.schedule import Fold, plan_folds
from tidecast.models.settings import Training
from tidecast.section import Section

# As if this many days of strong news had moved nothing, so that a few lucky headlines earn little weight.
DOUBT = 20


class Fusion(Section):
    """How the [news] section's headlines are scored and used."""

    model: str | Path = Field(
        default="built-in",
        description="what scores headlines: built-in, a file from `tidecast news train`, or returns to learn from "
        "later returns",
    )
    fusion: Literal["shift", "feature", "none"] = Field(
        default="shift",
        description="whether sentiment shifts the forecast, is a feature of a second fit, or leaves it alone",
    )
    weight: float | None = Field(
        default=None,
        ge=-1e6,
        le=1e6,
        description="the return that a score of 1 adds under shift, such as 0.002; fitted if left out",
    )
    decide_at: DecideAt = Field(
        default="pre-open", description="the moment of each decision: 30 minutes before the next open, or the close"
    )


class Mood(NamedTuple):
    """The mean score of the headlines that each decision is the first to see. NaN where there is no news."""

    own: Floats  # (bar, symbol)
    market: Floats  # (bar, 1)

    @property
    def sentiment(self) -> Floats:
        return np.where(np.isnan(self.own), self.market, self.own)


def mood_of(scored: pd.DataFrame, panel: Panel) -> Mood:
    """From the columns bar, symbol and score."""
    means = scored.groupby(["bar", "symbol"], observed=True)["score"].mean()
    grid = np.full((len(panel.dates), len(panel.symbols) + 1), np.nan)
    columns = pd.Index([*panel.symbols, MARKET_WIDE]).get_indexer(means.index.get_level_values("symbol"))
    grid[means.index.get_level_values("bar").to_numpy(int), columns] = means
    return Mood(grid[:, :-1], grid[:, -1:])


def weigher(mood: Mood, scores: Floats, panel: Panel, horizon: int) -> Callable[[int], tuple[float, float]]:
    """Gives the weights of a symbol's own news and the market's, from the outcomes known before a bar.

    The model's forecasts of those were all out of sample. Before its first, they count as no change.
    """
    labels = labels_of(panel, horizon)
    days, columns = np.nonzero(~np.isnan(labels + mood.own))
    own = np.column_stack([mood.own[days, columns], np.nan_to_num(scores[days, columns]), labels[days, columns]])
    means = (pd.DataFrame(values).mean(axis=1) for values in (scores, labels))
    market = pd.DataFrame(np.column_stack([mood.market, *means])).fillna({1: 0}).dropna()
    return lambda bar: (
        slope(own[days < bar - 1 - horizon]),
        slope(market[market.index < bar - 1 - horizon].to_numpy()),
    )


def refits(panel: Panel, training: Training, first: int) -> list[Fold]:
    """The model's own, and the same for scores that came from elsewhere."""
    return plan_folds(panel.dates, training.model_copy(update={"test_start": panel.days[first].item()}))


def fit_weights(mood: Mood, scores: Floats, panel: Panel, training: Training, first: int) -> Floats:
    """(bar, 2)."""
    weights, weigh = np.zeros((len(panel.dates), 2)), weigher(mood, scores, panel, training.horizon)
    for fold in refits(panel, training, first):
        weights[fold.first : fold.stop] = weigh(fold.first)
    return weights


def slope(rows: Floats) -> float:
    """Of the outcome on the sentiment, beyond what the forecast tells. Good news never lowers a forecast."""
    if not len(rows):
        return 0
    others = np.column_stack([np.ones(len(rows)), rows[:, 1]])
    sentiment = rows[:, 0] - others @ np.linalg.lstsq(others, rows[:, 0])[0]
    return max(float(sentiment @ rows[:, 2] / (sentiment @ sentiment + DOUBT)), 0)


def shift(mood: Mood, weights: Floats) -> Floats:
    return weights[:, :1] * np.nan_to_num(mood.own) + weights[:, 1:] * np.nan_to_num(mood.market)


def as_features(mood: Mood, panel: Panel, model: Model) -> tuple[Panel, Model]:
    """The panel with the mood as columns, and the model with those as further features."""
    columns = {"own news": mood.own, "market news": np.broadcast_to(mood.market, mood.own.shape)}

    def reading(part: Model) -> Model:
        if isinstance(part, Ensemble):
            return part.model_copy(update={"members": [reading(member) for member in part.members]})
        return part.model_copy(update={"features": [*sources_of(part), *columns]})

    extras = {name: np.nan_to_num(values) for name, values in columns.items()}
    return replace(panel, extras=panel.extras | extras), reading(model)
