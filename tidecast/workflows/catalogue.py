"""What the settings classes say of themselves, and the models' as tables for the terminal."""

import json
from typing import Any, Literal, get_args, get_origin

from rich import box
from rich.table import Column, Table

from tidecast.errors import TidecastError, suggest
from tidecast.models.contract import Model
from tidecast.section import Section
from tidecast.workflows.model_choice import MODELS, choose_model, registered

BOUNDS = {"ge": "{} or more", "gt": "over {}", "le": "up to {}", "lt": "under {}", "max_length": "up to {} items"}


def defaults(kind: type[Section]) -> dict[str, str]:
    """As a config would state them. Empty where there is none."""
    values = {key: field.get_default(call_default_factory=True) for key, field in kind.model_fields.items()}
    return {
        key: "" if value is None or kind.model_fields[key].is_required() else json.dumps(value, default=name_of)
        for key, value in values.items()
        if key not in ("name", "maker", "parameters")
    }


def name_of(member: Model) -> str:
    return member.name


def meaning(kind: type[Section], key: str) -> str:
    """A class that only changes a default leaves the words to its base."""
    fields = (getattr(base, "model_fields", {}).get(key) for base in kind.__mro__)
    return next((field.description for field in fields if field and field.description), "")


def allowed(kind: type[Section], key: str) -> str:
    """The choices, or the limits."""
    field = kind.model_fields[key]
    limits = {
        bound: f"{getattr(each, bound):,.15g}" for each in field.metadata for bound in BOUNDS if hasattr(each, bound)
    }
    if limits.keys() == {"ge", "le"}:
        return " to ".join(dict.fromkeys(limits.values()))
    words = [BOUNDS[bound].format(limit) for bound, limit in limits.items()]
    return ", ".join([*map(json.dumps, choices(field.annotation)), *words])


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def catalogue() -> Table:
    caption = "For what the settings mean: tidecast models NAME"
    table = Table(
        Column("Model", no_wrap=True), "Is", "Settings", box=box.HORIZONTALS, show_lines=True, caption=caption
    )
    for name, kind in MODELS.items():
        settings = (f"{key}={value}" if value else key for key, value in defaults(kind).items())
        table.add_row(name, kind.__doc__, ", ".join(settings))
    for name, path in registered().items():
        table.add_row(name, f"From an installed package: {path}", "")
    return table


def settings_table(name: str) -> Table:
    if name not in MODELS and name not in registered():
        raise TidecastError(f"There is no model {name}. {suggest(name, [*MODELS, *registered()])}")
    kind = MODELS.get(name) or type(choose_model({"name": name}, []))
    table = Table("Setting", "Default", "Allowed", "Meaning", title=f"{name}: {kind.__doc__}", box=box.SIMPLE_HEAD)
    for key, default in defaults(kind).items():
        table.add_row(key, default, allowed(kind, key), meaning(kind, key))
    return table
