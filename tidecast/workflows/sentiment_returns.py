"""Trains a sentiment model on the returns that followed a config's headlines."""

from collections.abc import Sequence

import numpy as np

from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.news.load import load_headlines
from tidecast.models.sentiment.holdout import Marks, gists
from tidecast.models.sentiment.returns import FEWEST_HEADLINES, fit_outcomes, outcomes, walk_forward_scores
from tidecast.models.sentiment.svm import Kernel
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import downloaded
from tidecast.workflows.sentiment import Lesson


def learn_returns(config: Settings, overrides: Sequence[str], kernel: Kernel) -> Lesson:
    """It is marked walk-forward, and then learns from every headline."""
    settings, notes = load_config(config, overrides)
    news, training = settings.news, settings.training
    if news is None:
        raise TidecastError("The config has no headlines to learn from. Set news.files or news.archive.")
    panel = load_bars(downloaded(settings, notes).data, settings.rules.rulebook())
    headlines = load_headlines(news, panel.instruments, panel.market)
    known = outcomes(headlines, panel, training.horizon, news.decide_at)
    scores = walk_forward_scores(headlines, panel, training, news.decide_at, kernel)[known.index]
    first_telling = known["bar"] == known.groupby(gists(known["text"]))["bar"].transform("min")
    held = first_telling.to_numpy() & ~np.isnan(scores)
    if not held.any():
        raise TidecastError(
            f"{len(known):,} headlines have a later return. A test needs {FEWEST_HEADLINES} before a refit, and new "
            'ones after it. Give more, or set training.refit = "monthly".'
        )
    marks = Marks.of(known["label"].to_numpy()[held], np.sign(scores[held]).astype(np.int8))
    start = panel.days[known["bar"][held].min()]
    notes += [*headlines.notes, f"Held out: each new headline from {start} on, scored by a fit on earlier returns."]
    return Lesson(fit_outcomes(known, panel, kernel), len(known), marks, notes)
