"""The exchange as a broker, for a user's own Cerebro."""

from collections.abc import Sequence

import numpy as np

from tidecast.engine.cerebro.broker import Broker
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import downloaded, look_ahead, read_panel, with_source


def make_broker(config: Settings = "config.toml", overrides: Sequence[str] = ()) -> Broker:
    """From a config as for `backtest`. If it names no model, there are no forecasts and trade starts at once."""
    settings, notes = load_config(config, overrides)
    settings, source = with_source(downloaded(settings, notes))
    panel = read_panel(settings, source)
    if not settings.model.model_fields_set:
        start = np.datetime64(settings.training.test_start or panel.days[0])
        first = min(int(np.searchsorted(panel.days, start)), len(panel.days) - 1)
        return Broker(panel, settings.account, np.full_like(panel.close, np.nan), first)
    outlook = look_ahead(settings, source, panel, notes)
    return Broker(outlook.informed, settings.account, outlook.forecasts.scores, outlook.first)
