"""Checks a section's settings against the class that its name picks, with plain words for what is wrong."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from tidecast.analysis.settings import Report
from tidecast.engine.cerebro.settings import Backtrader
from tidecast.engine.overrides import Rules
from tidecast.engine.settings import Account
from tidecast.errors import TidecastError, suggest
from tidecast.feeds.news.settings import Sources
from tidecast.feeds.settings import Data
from tidecast.models.fusion import Fusion
from tidecast.models.settings import Training
from tidecast.section import Section
from tidecast.workflows.paper.settings import Paper

S = TypeVar("S", bound=Section)


class News(Fusion, Sources):
    """The [news] section."""


FIXED_SECTIONS: dict[str, Any] = {
    "data": Data,
    "training": Training,
    "account": Account,
    "rules": Rules,
    "backtrader": Backtrader,
    "report": Report,
    "news": News,
    "paper": Paper,
}


def by_name(*kinds: type[S]) -> dict[str, type[S]]:
    return {kind.model_fields["name"].default: kind for kind in kinds}


class SettingError(TidecastError):
    def __init__(self, section: str, key: str, problem: str) -> None:
        super().__init__(f"{section}{'.' if key else ''}{key} {problem}")
        self.section, self.key = section, key


def parse(section: str, kind: type[S], values: Mapping[str, Any]) -> S:
    check_keys(section, values, list(kind.model_fields))
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        if problem["type"] == "missing":
            raise SettingError(section, key, f"is missing. Add it under [{section}].") from None
        cure = "write a date as 2024-03-04" if "date" in str(kind.model_fields[key].annotation) else problem["msg"]
        given = repr(str(values[key])[:60]) if "\n" not in str(values[key]) else f"a {type(values[key]).__name__}"
        given = given if kind.model_fields[key].repr else "used"  # it may hold a secret
        raise SettingError(section, key, f"cannot be {given}: {cure.removeprefix('Value error, ')}.") from None


def check_keys(section: str, values: Mapping[str, Any], known: list[str]) -> None:
    for key in values:
        if key not in known:
            homes = [name for name, kind in FIXED_SECTIONS.items() if key in kind.model_fields]
            cure = f"It belongs under [{homes[0]}]." if homes else suggest(str(key), known)
            raise SettingError(section, key, f"is not a setting. {cure}")


def choose(section: str, kinds: Mapping[str, type[Section]], values: dict[str, Any], notes: list[str]) -> Any:
    name = values.get("name", next(iter(kinds)))
    if not isinstance(name, str) or name not in kinds:
        raise SettingError(section, "name", f"cannot be {name!r}. {suggest(str(name), kinds)}")
    return parse(section, kinds[name], without_leftovers(section, kinds, values, list(kinds[name].model_fields), notes))


def without_leftovers(
    section: str, kinds: Mapping[str, type[Section]], values: dict[str, Any], known: list[str], notes: list[str]
) -> dict[str, Any]:
    """Trying another model or strategy should take only a change of name, so the others' keys may stay."""
    owners = {key: name for name, kind in reversed(list(kinds.items())) for key in kind.model_fields}
    leftovers = [key for key in values if key in owners and key not in known]
    if leftovers and "name" not in values:
        raise SettingError(section, leftovers[0], f'needs a name beside it, such as name = "{owners[leftovers[0]]}".')
    notes += [f"{section}.{key} has no effect on this {section}." for key in leftovers]
    return {key: value for key, value in values.items() if key not in leftovers}
