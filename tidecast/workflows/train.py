"""Fits a config's model on all its bars, and saves it."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from tidecast.errors import TidecastError
from tidecast.models.contract import Model
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import downloaded, read_panel
from tidecast.workflows.outputs import check_absent
from tidecast.workflows.saved import fit_on_all


def train(config: Settings, out: str | os.PathLike[str], overrides: Sequence[str] = ()) -> date:
    """Returns the last date that the model learnt from."""
    settings, _ = load_config(config, overrides)
    if not isinstance(settings.model, Model):
        raise TidecastError(f"There is nothing to train in {settings.model.name}. Set model.name to a model.")
    check_absent(Path(out))
    trained = fit_on_all(read_panel(downloaded(settings, []), settings.model), settings.model, settings.training)
    trained.save(Path(out))
    return trained.until
