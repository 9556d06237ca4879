"""The dated tables of rules.toml, and what users lay over them."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, time
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidecast.market.symbols import Instrument

Dates = NDArray[np.datetime64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
History = dict[date, Any]  # each value holds from its date until the next; the first date is date.min


@dataclass(frozen=True)
class Session:
    zone: str
    close: time
    days_a_year: int
    calendar: str | None = None
    currency: str | None = None
    auction: int = 0  # minutes of trade after the calendar's close


@dataclass(frozen=True)
class Levy:
    rate: float = 0
    per_share: float = 0
    least: float = 0
    most: float | None = None
    sales_only: bool = False
    up_to: float | None = None  # what it is rounded up to; otherwise half up to the cent


TABLES = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))
SESSIONS = {name: Session(**table) for name, table in TABLES["markets"].items()}
BOARDS = {name: TABLES["boards"].get(table.get("like"), {}) | table for name, table in TABLES["boards"].items()}
LEVIES = sorted({levy["name"] for levy in TABLES["levies"]})


def dated(rule: Any) -> History:
    if not isinstance(rule, Mapping):
        return {date.min: rule}
    return {date.fromisoformat(str(day)): rule[day] for day in sorted(rule, key=str)}


def layered(layers: Iterable[Any]) -> History:
    """Each layer replaces those before it, from its own first date on."""
    history: History = {}
    for layer in map(dated, layers):
        history = {day: value for day, value in history.items() if day < min(layer)} | layer
    return history


def in_force(history: History, days: Dates) -> NDArray[np.intp]:
    """For each day, the place of its value in `history`."""
    return np.searchsorted(np.array(list(history), "datetime64[D]"), days, side="right") - 1


def value_on(history: History, day: date) -> Any:
    return next(history[start] for start in reversed(history) if start <= day)


@dataclass(frozen=True)
class Rulebook:
    """`overrides` holds, by rule and then by "all", a board or a symbol, a value or a table of them by date."""

    overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def groups(self, instruments: Iterable[Instrument]) -> list[tuple[Instrument, list[int]]]:
        """One instrument for each distinct set of rules, with the columns of all that share it."""
        named = {scope for scopes in self.overrides.values() for scope in scopes}
        groups: dict[Any, tuple[Instrument, list[int]]] = {}
        for column, instrument in enumerate(instruments):
            key = instrument.venue, *instrument.rules.items(), instrument.symbol in named and instrument.symbol
            groups.setdefault(key, (instrument, []))[1].append(column)
        return list(groups.values())

    def overriding(self, rule: str, instrument: Instrument) -> list[Any]:
        scopes = self.overrides.get(rule, {})
        return [scopes[scope] for scope in ("all", instrument.board, instrument.symbol) if scope in scopes]

    def history(self, rule: str, instrument: Instrument) -> History:
        tables = TABLES["defaults"], BOARDS[instrument.board], instrument.rules
        return layered([*(table[rule] for table in tables if rule in table), *self.overriding(rule, instrument)])

    def by_day(self, rule: str, instrument: Instrument, days: Dates) -> NDArray[Any]:
        """For rules whose values are single figures."""
        history = self.history(rule, instrument)
        return np.array(list(history.values()))[in_force(history, days)]

    def dividend_tax(self, instrument: Instrument, day: date) -> Floats:
        """The rates for shares held up to a month, up to a year, and longer."""
        return np.broadcast_to(value_on(self.history("dividend_tax", instrument), day), 3).astype(float)

    def ticks(self, instrument: Instrument) -> History:
        """Rows of (up to this price, tick)."""
        history = self.history("tick", instrument)
        return {day: np.array(tick if np.ndim(tick) else [[np.inf, tick]], float) for day, tick in history.items()}

    def levies(self, instrument: Instrument) -> dict[str, History]:
        due = (table for table in TABLES["levies"] if {instrument.board, instrument.venue} & set(table["venues"]))
        return {table["name"]: levy_history(table, self.overriding(table["name"], instrument)) for table in due}


def levy_history(table: Mapping[str, Any], overrides: list[Any]) -> History:
    """An override is a plain share of the value, on the sides that the levy then fell on."""
    usual = Levy(sales_only=table.get("sales_only", False), up_to=table.get("up_to"))
    history = {
        day: replace(usual, **(row if isinstance(row, dict) else {"rate": row}))
        for day, row in layered([0, table["rates"]]).items()
    }
    rates = layered([None, *overrides])
    merged = {}
    for day in sorted({*history, *rates}):
        levy, rate = value_on(history, day), value_on(rates, day)
        merged[day] = levy if rate is None else replace(usual, rate=rate, sales_only=levy.sales_only)
    return merged
