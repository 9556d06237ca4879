"""The manual's page of settings, made from the settings classes. `make docs` writes it."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from tidecast.feeds.news.settings import Feed
from tidecast.section import Section
from tidecast.workflows.catalogue import allowed, defaults, meaning
from tidecast.workflows.choices import FIXED_SECTIONS
from tidecast.workflows.config import STRATEGIES
from tidecast.workflows.model_choice import MODELS

Kinds = Mapping[str, type[Section]]

OPENING = """\
<!-- Made by `make docs` from the settings classes. Change the words there. -->
# Settings

Every key of a [config](configuration.md). Only `data.bars` is required, or else `data.source` with `data.symbols`.
A key with no default is unset, and its meaning says what happens then.
"""
LEADS = {
    "data": "See [Data](data.md), with its tables of [facts](data.md#instruments), [index members](data.md#members)\n"
    "and [dividends](data.md#actions), and [Vendors](vendors.md).",
    "model": "See [Models](models.md), their [features](models.md#features-and-labels), and\n"
    "[your own](plug-ins.md). `tidecast models NAME` shows one model's settings.",
    "training": "See [Walk-forward](models.md#walk-forward) and [Clusters](experiments.md#clusters).",
    "strategy": "See [Strategies](strategies.md), and their\n"
    "[caps, volatility and exits](strategies.md#caps-volatility-and-exits).",
    "account": "See [Costs](orders.md#costs), [Shorting](orders.md#shorting) and\n"
    "[Delisting](market-rules.md#delisting).",
    "rules": "A rule that is left out is the board's, and a tax or fee the market's. Each takes one value, or a table\n"
    "by date, board or symbol: see [Overriding a rule](market-rules.md#overriding-a-rule).",
    "backtrader": "See [backtrader](backtrader.md).",
    "news": "See [News](news.md).",
    "news.rss": "The keys of a feed that is given as a table.",
    "paper": "See [Paper trading](paper.md).",
    "report": "See [Variants tried](results.md#variants-tried).",
}
NAMED: dict[str, Kinds] = {"model": MODELS, "strategy": STRATEGIES}
PLAIN: Kinds = FIXED_SECTIONS | {"news.rss": Feed}


def page() -> str:
    parts = [OPENING]
    for section in sorted([*PLAIN, *NAMED], key=list(LEADS).index):
        rows = named_rows(section, NAMED[section]) if section in NAMED else plain_rows(section, PLAIN[section])
        headings = ["Key", *["For"] * (section in NAMED), "Default", "Allowed", "Meaning"]
        table = "".join(f"| {' | '.join(row)} |\n" for row in [headings, ["---"] * len(headings), *rows])
        parts.append(f"## {section}\n\n{LEADS[section]}\n\n{table}")
    return "\n".join(parts)


def plain_rows(section: str, kind: type[Section]) -> list[list[str]]:
    """Its own settings come before those that it inherits."""
    stated, own = defaults(kind), inspect.get_annotations(kind)
    return [
        [f"`{section}.{key}`", code(stated.get(key, "")), allowed(kind, key), meaning(kind, key)]
        for key in sorted(kind.model_fields, key=lambda key: key not in own)
    ]


def named_rows(section: str, kinds: Kinds) -> list[list[str]]:
    """A setting stands once for all the kinds in which it means the same."""
    owners: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, kind in kinds.items():
        for key in defaults(kind):
            owners[key][meaning(kind, key)].append(name)
    first = next(iter(kinds))
    rows = [[f"`{section}.name`", "", code(f'"{first}"'), listed(kinds), meaning(kinds[first], "name")]]
    for key, meanings in owners.items():
        for words, names in meanings.items():
            others = [name for name in kinds if name not in names]
            scope = listed(names) if len(names) <= len(others) else f"all but {listed(others)}" if others else "all"
            default = with_exceptions({name: code(defaults(kinds[name])[key]) for name in names})
            limits = with_exceptions({name: allowed(kinds[name], key) for name in names})
            rows.append([f"`{section}.{key}`", scope, default, limits, words])
    return rows


def with_exceptions(values: Mapping[str, str]) -> str:
    """The commonest value, then each other one with the names that have it."""
    holders = {value: [name for name in values if values[name] == value] for value in values.values()}
    usual, *others = sorted(holders, key=lambda value: -len(holders[value]))
    return "; ".join([usual, *(f"{value} for {listed(holders[value])}" for value in others)])


def listed(names: Iterable[str]) -> str:
    return ", ".join(names)


def code(text: str) -> str:
    return text and f"`{text}`"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), "utf-8", newline="\n")
