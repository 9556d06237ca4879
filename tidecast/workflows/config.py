"""The settings of a run, and the plain words for what is wrong with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import ValidationError

from tidecast.engine.cerebro.settings import Backtrader
from tidecast.engine.overrides import Rules
from tidecast.engine.settings import Account
from tidecast.errors import TidecastError, suggest
from tidecast.feeds.settings import Data, Source
from tidecast.models.contract import Model
from tidecast.models.gru_attention import GruAttention
from tidecast.models.naive import Naive
from tidecast.models.ridge import Ridge
from tidecast.models.settings import Training
from tidecast.section import Section
from tidecast.strategies.buy_and_hold import BuyAndHold
from tidecast.strategies.contract import Overlays, Strategy
from tidecast.strategies.cost_aware import CostAware
from tidecast.strategies.long_short import LongShort
from tidecast.strategies.threshold import Threshold
from tidecast.strategies.top_k import TopK
from tidecast.strategies.weights import Weights
from tidecast.usercode import is_reference, load_class, reference_to
from tidecast.workflows.own_strategy import UserStrategy, is_backtrader, parameters_of

S = TypeVar("S", bound=Section)


class Scores(Section):
    """In place of a model: forecasts made elsewhere."""

    name: Literal["scores"] = "scores"
    path: Source


@dataclass(frozen=True)
class Config:
    data: Data
    model: Model | Scores
    training: Training
    strategy: Strategy | UserStrategy
    account: Account
    rules: Rules
    backtrader: Backtrader


def by_name(*kinds: type[S]) -> dict[str, type[S]]:
    return {kind.model_fields["name"].default: kind for kind in kinds}


# The first of each is the default.
MODELS: Mapping[str, type[Section]] = by_name(GruAttention, Ridge, Naive, Scores)
STRATEGIES = by_name(Threshold, TopK, LongShort, Weights, BuyAndHold, CostAware)
FIXED_SECTIONS: dict[str, Any] = {
    "data": Data,
    "training": Training,
    "account": Account,
    "rules": Rules,
    "backtrader": Backtrader,
}


class SettingError(TidecastError):
    def __init__(self, section: str, key: str, problem: str) -> None:
        super().__init__(f"{section}{'.' if key else ''}{key} {problem}")
        self.section, self.key = section, key


def validate(sections: Mapping[str, dict[str, Any]]) -> tuple[Config, list[str]]:
    """The settings, and notes on any that have no effect."""
    notes: list[str] = []
    config = Config(
        model=choose("model", MODELS, sections["model"], notes),
        strategy=choose_strategy(sections["strategy"], notes),
        **{name: parse(name, kind, sections[name]) for name, kind in FIXED_SECTIONS.items()},
    )
    strategy = config.strategy
    if isinstance(strategy, Strategy) and strategy.shorts and not config.account.shorting:
        raise SettingError("strategy", "name", f"is {strategy.name}, which sells short. Set account.shorting = true.")
    if config.backtrader.sizer and not (isinstance(strategy, UserStrategy) and is_backtrader(strategy.kind)):
        notes.append("backtrader.sizer has no effect on this strategy.")
    return config, notes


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


def choose_strategy(values: dict[str, Any], notes: list[str]) -> Any:
    name = values.get("name")
    if not callable(name) and not is_reference(name):
        return choose("strategy", STRATEGIES, values, notes)
    kind = name if callable(name) else load_class(str(name))
    own = [key for key in parameters_of(kind) if key != "name"]
    overlays = {key: values[key] for key in Overlays.model_fields if key in values and key not in own}
    if overlays and is_backtrader(kind):
        raise SettingError(
            "strategy",
            next(iter(overlays)),
            "does not apply to a backtrader strategy, which places its own orders. Remove it.",
        )
    known = ["name", *own, *Overlays.model_fields]
    values = without_leftovers("strategy", STRATEGIES, values, known, notes)
    check_keys("strategy", values, known)
    parameters = {key: values[key] for key in own if key in values}
    reference = name if isinstance(name, str) else reference_to(kind)
    return UserStrategy(reference, kind, parameters, parse("strategy", Overlays, overlays))
