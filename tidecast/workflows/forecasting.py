"""From the settings to bars and forecasts: all that a strategy or a fee does not change."""

from dataclasses import dataclass, replace

import numpy as np

from tidecast.engine.checks import check_tradable
from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.scores import load_scores
from tidecast.market.panel import Panel
from tidecast.models.contract import Model
from tidecast.models.dataset import columns_for
from tidecast.models.schedule import plan_folds
from tidecast.models.settings import Training
from tidecast.models.walkforward import Forecasts, walk_forward
from tidecast.progress import progress_bar
from tidecast.workflows import saved
from tidecast.workflows.config import Config
from tidecast.workflows.fusing import Fused, fuse
from tidecast.workflows.model_choice import Saved, Scores
from tidecast.workflows.news_reading import Reading, read_news

Source = Model | Scores | saved.Trained


@dataclass(frozen=True)
class Outlook:
    panel: Panel
    plain: Forecasts  # without news
    first: int  # the bar of the first decision
    reading: Reading | None = None
    fused: Fused | None = None

    @property
    def forecasts(self) -> Forecasts:
        return self.fused.forecasts if self.fused else self.plain

    @property
    def informed(self) -> Panel:
        """With the sentiment, for a strategy to read."""
        return replace(self.panel, sentiment=self.fused.mood.sentiment) if self.fused else self.panel


def look_ahead(settings: Config, source: Source, panel: Panel, notes: list[str]) -> Outlook:
    news, training = settings.news, settings.training
    reading = read_news(news, panel, training, notes) if news else None
    plain = forecast(source, training, panel, notes)
    first = first_decision(panel, plain, training)
    fused = fuse(plain, reading, news, source, panel, training, first) if news and reading else None
    return Outlook(panel, plain, first, reading, fused)


def downloaded(settings: Config, notes: list[str]) -> Config:
    """With a vendor's bars in place of its name."""
    if settings.data.source is None:
        return settings
    from tidecast.feeds.vendors import stored

    data, remarks = stored(settings.data, frequency=settings.data.frequency)
    notes += remarks
    return replace(settings, data=data)


def with_source(settings: Config) -> tuple[Config, Source]:
    """What the forecasts will come from. A saved model brings its horizon with it."""
    if not isinstance(settings.model, Saved):
        return settings, settings.model
    trained = saved.load(settings.model)
    return replace(settings, training=settings.training.model_copy(update={"horizon": trained.horizon})), trained


def read_panel(settings: Config, source: Source | None) -> Panel:
    model = source.model if isinstance(source, saved.Trained) else source
    columns = [*(settings.data.columns or []), *(columns_for(model) if isinstance(model, Model) else [])]
    with progress_bar("Reading bars"):
        panel = load_bars(settings.data.model_copy(update={"columns": columns}), settings.rules.rulebook())
    check_tradable(panel, settings.account)
    return panel


def first_decision(panel: Panel, forecasts: Forecasts, training: Training) -> int:
    """The first bar on which a member has a forecast, or would have had if no fit had failed."""
    scored = (~np.isnan(forecasts.by_seed).all(axis=0) & panel.members).any(axis=1)
    if forecasts.failures:
        return plan_folds(panel.dates, training)[0].first
    if not scored.any():
        raise TidecastError("There is no forecast in the test period. Set training.test_start to an earlier date.")
    return int(np.argmax(scored))


def forecast(source: Source, training: Training, panel: Panel, notes: list[str]) -> Forecasts:
    if isinstance(source, saved.Trained):
        notes.append(f"The saved {source.model.name} learnt from bars up to {source.until}.")
        return source.forecast(panel, training)
    if isinstance(source, Scores):
        scores, misfits = load_scores(source.path, panel)
        notes += [*misfits, "The scores are taken on trust: each must use nothing later than the close of its date."]
        if training.test_start:
            scores[panel.dates < np.datetime64(training.test_start)] = np.nan
        return Forecasts(scores[None])
    return walk_forward(panel, source, training)
