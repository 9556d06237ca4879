"""Settings back to TOML, as a run's folder keeps them."""

from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from tidecast.models.contract import Model
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import SOURCES, map_sources, to_sections
from tidecast.workflows.model_choice import written
from tidecast.workflows.own_strategy import UserStrategy
from tidecast.workflows.paper.settings import SECRETS


def dump_config(config: Config) -> tuple[str, dict[str, pd.DataFrame]]:
    """Every setting as TOML, and the DataFrames that it refers to by file name."""
    frames: dict[str, pd.DataFrame] = {}

    def as_file(part: Any) -> Any:
        if not isinstance(part, pd.DataFrame):
            return str(part) if isinstance(part, Path) else part
        name = f"inputs/{len(frames) + 1}/unnamed.parquet"
        frames[name] = part
        return name

    sections = to_sections(vars(config))
    if isinstance(config.strategy, UserStrategy):
        sections["strategy"] = {key: as_toml(value) for key, value in sections["strategy"].items()}
        sections["strategy"]["name"] = config.strategy.name
    sections["backtrader"] = as_toml(sections["backtrader"])
    if isinstance(config.model, Model):
        sections["model"] = as_toml(written(config.model))
    if config.news:
        sections["news"] |= as_toml(config.news.redacted().model_dump(exclude={"files", "archive"}))
    for section, key in SOURCES:
        sections[section][key] = map_sources(sections[section].get(key), as_file)
    stated = {
        name: {key: value for key, value in values.items() if value is not None} for name, values in sections.items()
    }
    stated["paper"] = config.paper.model_dump(exclude=set(SECRETS), exclude_defaults=True)
    return tomli_w.dumps({name: values for name, values in stated.items() if values}), frames


def as_toml(value: Any) -> Any:
    """A parameter that TOML cannot hold, such as a function, is recorded by its repr."""
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [as_toml(item) for item in value]
    if isinstance(value, dict):
        return {str(key): as_toml(item) for key, item in value.items() if item is not None}
    return value if value is None or isinstance(value, int | float | str | date) else repr(value)
