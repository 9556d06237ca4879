"""A sweep's variants, checked and sorted by what they can share."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tidecast.engine.settings import Account
from tidecast.errors import TidecastError
from tidecast.strategies.contract import Strategy
from tidecast.workflows.choices import parse
from tidecast.workflows.config import Config, choose_strategy
from tidecast.workflows.config_file import Sections, load_config, to_sections
from tidecast.workflows.own_strategy import UserStrategy

MAX_FAMILIES = 1000
TRADING = ("strategy.", "account.", "backtrader.")  # these leave the forecasts as they are
# These are checked against other sections, or against the bars.
ENTANGLED = {"strategy.name", "account.shorting", "account.delisting"}


class Variant(NamedTuple):
    number: int
    strategy: Strategy | UserStrategy
    account: Account


@dataclass(frozen=True)
class Family:
    """Variants that differ only in the settings of their strategy and account."""

    settings: Config
    notes: list[str]
    bars: str  # the same for families that share their bars
    forecasts: str
    variants: list[Variant] = field(default_factory=list)


def families_of(sections: Sections, variants: list[dict[str, Any]]) -> list[Family]:
    """Those that share bars or forecasts come together."""
    keys = list(variants[0])
    light = [key for key in keys if key.startswith(("strategy.", "account.")) and key not in ENTANGLED]
    groups: dict[str, list[int]] = {}
    for number, changes in enumerate(variants):
        groups.setdefault(mark(changes, [key for key in keys if key not in light]), []).append(number)
    if len(groups) > MAX_FAMILIES:
        raise TidecastError(
            f"{len(groups):,} variants of the data, model or training is over the limit of {MAX_FAMILIES:,}. "
            "Give fewer, or add --draws."
        )
    families = [family_of(sections, {number: variants[number] for number in group}, light) for group in groups.values()]
    for key in keys:
        if all(any(note.startswith(f"{key} has no effect") for note in family.notes) for family in families):
            section = key.partition(".")[0]
            raise TidecastError(f"{key} has no effect on this {section}. Vary another, or change {section}.name.")
    return sorted(families, key=lambda family: (family.bars, family.forecasts))


def family_of(sections: Sections, variants: dict[int, dict[str, Any]], light: list[str]) -> Family:
    eldest = next(iter(variants.values()))
    settings, notes = load_config({name: values | under(name, eldest) for name, values in sections.items()})
    bars = mark(eldest, [key for key in eldest if key.startswith(("data.", "rules."))])
    family = Family(settings, notes, bars, mark(eldest, [key for key in eldest if not key.startswith(TRADING)]))
    kind, stated = type(settings.strategy), to_sections({"strategy": settings.strategy})["strategy"]
    # A built-in strategy drops the keys of the others.
    own = [key for key in light if key.startswith("strategy.") and (kind is UserStrategy or key[9:] in stated)]
    costs, accounts = [key for key in light if key.startswith("account.")], dict[str, Account]()
    for number, changes in variants.items():
        if (terms := mark(changes, costs)) not in accounts:
            accounts[terms] = parse("account", Account, sections["account"] | under("account", changes))
        values = stated | {key.removeprefix("strategy."): changes[key] for key in own}
        strategy = parse("strategy", kind, values) if issubclass(kind, Strategy) else choose_strategy(values, [])
        family.variants.append(Variant(number, strategy, accounts[terms]))
    places = {id(account): place for place, account in enumerate(accounts.values())}
    family.variants.sort(key=lambda variant: places[id(variant.account)])  # each account needs its own tape
    return family


def under(section: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {key.partition(".")[2]: value for key, value in changes.items() if key.startswith(f"{section}.")}


def mark(changes: dict[str, Any], keys: list[str]) -> str:
    """Every variant holds the grid's own objects, so a table or a class is known by its identity."""
    return repr([value if isinstance(value := changes[key], int | float | str) else (id(value),) for key in keys])
