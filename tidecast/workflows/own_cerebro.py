"""The exchange as a broker, for a user's own Cerebro."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tidecast.engine.cerebro.broker import Broker
from tidecast.models.fusion import mood_of
from tidecast.workflows.backtest import check_splits
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import downloaded, look_ahead, read_panel, with_source
from tidecast.workflows.news_reading import read_news


def make_broker(config: Settings = "config.toml", overrides: Sequence[str] = ()) -> Broker:
    """From a config as for `backtest`. If it names no model, there are no forecasts and trade starts at once."""
    settings, notes = load_config(config, overrides)
    settings, source = with_source(downloaded(settings, notes))
    panel = read_panel(settings, source)
    if settings.model.model_fields_set:
        outlook = look_ahead(settings, source, panel, notes)
        panel, scores, first = outlook.informed, outlook.forecasts.scores, outlook.first
    else:
        start, scores = np.datetime64(settings.training.test_start or panel.days[0]), np.full_like(panel.close, np.nan)
        first = min(int(np.searchsorted(panel.days, start)), len(panel.days) - 1)
        if settings.news:
            reading = read_news(settings.news, panel, settings.training, notes)
            panel = replace(panel, sentiment=mood_of(reading.table, panel).sentiment)
    check_splits(settings.data, panel, first)
    return Broker(panel, settings.account, scores, first)
