"""The models of a comparison, each with a label and its whole settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tidecast.errors import TidecastError
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Sections, load_config, parse_overrides
from tidecast.workflows.model_choice import MODELS, SHARED, as_section

MAX_MODELS = 50
BASELINES = ["reversal", "naive"]
FILES = {".csv": "scores", ".parquet": "scores", ".safetensors": "saved"}


def parse_models(texts: Sequence[str]) -> list[Any]:
    """From `--model`: names with commas between, or a table."""
    models: list[Any] = []
    for text in filter(str.strip, texts):
        if not text.lstrip().startswith("{"):
            models += [name.strip() for name in text.split(",") if name.strip()]
        elif isinstance(table := parse_overrides([f"model.name={text}"])["model"]["name"], dict):
            models.append(table)
        else:
            raise TidecastError(f"""--model {text}: write a table as '{{name = "gru", hidden = 20}}', with quotes.""")
    return models


def line_up(sections: Sections, settings: Config, models: Sequence[Any] | Mapping[str, Any]) -> dict[str, Config]:
    """The config's own model, those given and the baselines, each once."""
    if isinstance(models, Mapping):
        given: list[tuple[str | None, Any]] = [(str(label), model) for label, model in models.items()]
    else:
        given = [(None, model) for model in (models if isinstance(models, list | tuple) else [models])]
    if len(given) > MAX_MODELS:
        raise TidecastError(f"{len(given):,} models is over the limit of {MAX_MODELS}. Give fewer, or use a sweep.")
    entries = {name: replace(settings, model=MODELS[name](), news=None) for name in BASELINES}  # type: ignore[arg-type]
    is_fused_baseline = settings.news is not None and settings.model.name in BASELINES
    given.append((f"{settings.model.name} with news" if is_fused_baseline else None, None))
    for label, model in given:
        own = {} if model is None else section_of(model)
        entry = settings if model is None else load_config(sections | {"model": inherited(sections, settings, own)})[0]
        if label is None and any(same(entry, other) for other in entries.values()):
            continue
        label, number = label or label_of(entry, own), 1
        while (unique := f"{label} ({number})" if number > 1 else label) in entries:
            number += 1
        entries[unique] = entry
    return dict(reversed(entries.items()))


def section_of(model: Any) -> dict[str, Any]:
    if isinstance(model, pd.DataFrame):
        return {"name": "scores", "path": model}
    if isinstance(model, str | Path) and (kind := FILES.get(Path(model).suffix.lower())):
        return {"name": kind, "path": model}
    return as_section(model)


def inherited(sections: Sections, settings: Config, own: dict[str, Any]) -> dict[str, Any]:
    """The config's model keeps all its settings. Another that learns sees the same inputs, where those are stated."""
    name = own.get("name", settings.model.name)
    if isinstance(name, str) and name == settings.model.name:
        return {"name": name} | sections["model"] | own
    if isinstance(name, str) and name in (*BASELINES, *FILES.values()):
        return own
    return {key: value for key, value in sections["model"].items() if key in SHARED} | own


def same(first: Config, second: Config) -> bool:
    try:
        return bool(first.model == second.model)
    except ValueError:  # from comparing two tables
        return False


def label_of(entry: Config, own: dict[str, Any]) -> str:
    """The name, and the settings that set it apart."""
    model = entry.model
    if isinstance(path := getattr(model, "path", None), str | Path):
        return Path(path).name
    defaults = {key: field.default for key, field in type(model).model_fields.items()}
    plain = {key: value for key, value in own.items() if isinstance(value, int | float | str) and key != "name"}
    changed = [f"{key}={value}" for key, value in plain.items() if value != defaults.get(key)]
    return " ".join([model.name.rpartition(":")[2], *changed])
