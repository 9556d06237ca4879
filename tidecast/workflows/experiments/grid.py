"""From the values that each setting may take to a sweep's variants."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tidecast.errors import TidecastError, suggest
from tidecast.workflows.config_file import SECTIONS, parse_overrides

MAX_VARIANTS = 100_000
NUMBER = r"\s*([-+]?(?:\d+\.\d+|\d+|\.\d+)(?:e[-+]?\d+)?)\s*"
RANGE = re.compile(rf"{NUMBER}\.\.{NUMBER}(?::(\d+))?(:log)?", re.IGNORECASE)
FIXED = {
    **dict.fromkeys(["training.test_start", "data.end"], "all variants are judged on the same days"),
    **dict.fromkeys(["training.workers", "training.scheduler"], "it changes no result"),
    "data.benchmark": "all variants are judged against the same one",
    "news.rss": "a backtest reads the archive and not the feeds",
}
# A sweep shows what facts do, but to choose them would be to wish the costs away, or to date the news too early.
COSTS = ["commission", "min_commission", "slippage", "impact", "volume_share", "borrow_fee", "delisting"]
READING = ["market", "volume_unit", "timezone", "adjusted", "accept_jumps", "actions", "instruments"]
FACTS = ("rules.", "news.timezone", *(f"data.{name}" for name in READING), *(f"account.{name}" for name in COSTS))

Grid = Mapping[str, Any]


class Span(NamedTuple):
    """Every number between two, to draw from."""

    low: float
    high: float
    log: bool
    whole: bool

    def at(self, share: float) -> float:
        low, high = self.low, self.high + self.whole
        value = low * (high / low) ** share if self.log else low + share * (high - low)
        return math.floor(value) if self.whole else float(f"{value:.6g}")


def parse_grid(texts: Sequence[str]) -> dict[str, Any]:
    """From `--over`."""
    grid = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        if not values or key in grid:
            raise TidecastError(f"--over {text}: name each setting once, with its values, such as strategy.k=5,10,20.")
        grid[key] = values
    return grid


def variants_of(grid: Grid, draws: int | None, seed: int) -> list[dict[str, Any]]:
    """Every combination, or so many different ones drawn at random."""
    if not grid or not isinstance(grid, Mapping):
        raise TidecastError('Name a setting to vary: --over strategy.k=5,10,20, or {"strategy.k": [5, 10, 20]}.')
    if draws is not None and not (isinstance(draws, int) and 1 <= draws <= MAX_VARIANTS):
        raise TidecastError(f"The number of draws cannot be {draws}. Give one from 1 to {MAX_VARIANTS:,}.")
    axes = [values_of(check_key(key), given) for key, given in grid.items()]
    size = math.prod(math.inf if isinstance(axis, Span) else len(axis) for axis in axes)
    combinations: Iterable[Sequence[Any]]
    if draws is not None and draws < size:
        combinations = drawn(axes, draws, seed)
    elif size == math.inf:
        key = next(key for key, axis in zip(grid, axes, strict=True) if isinstance(axis, Span))
        raise TidecastError(f"{key}: say how many values to take, as in {grid[key].split(':')[0]}:10, or add --draws.")
    elif size > MAX_VARIANTS:
        raise TidecastError(f"{size:,} variants is over the limit of {MAX_VARIANTS:,}. Give fewer, or add --draws.")
    else:
        combinations = product(*axes)
    return [dict(zip(grid, values, strict=True)) for values in combinations]


def choices_in(variant: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in variant.items() if not key.startswith(FACTS)}


def check_key(key: str) -> str:
    if not (parts := re.fullmatch(r"(\w+)\.\w+", str(key))):
        raise TidecastError(f"{key} cannot be varied. Write it as section.key, such as strategy.k.")
    if parts[1] not in SECTIONS:
        raise TidecastError(f"{key}: {parts[1]} is not a section. {suggest(parts[1], SECTIONS)}")
    if parts[1] in ("paper", "report"):
        raise TidecastError(f"{key} cannot be varied: it changes no trade in a backtest.")
    if key in FIXED:
        raise TidecastError(f"{key} cannot be varied: {FIXED[key]}. Give it one value, with --set.")
    return key


def values_of(key: str, given: Any) -> Sequence[Any] | Span:
    if isinstance(given, str):
        if found := RANGE.fullmatch(given):
            return range_of(key, *found.groups())
        section, name = key.split(".")
        given = parse_overrides([f"{key}={given if given.startswith('[') else f'[{given}]'}"])[section][name]
        # Beside a bare word, a number is still one.
        given = [parse_overrides([f"{key}={v}"])[section][name] if isinstance(v, str) and v else v for v in given]
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, str) or not isinstance(given, Sequence) or not len(given):
        raise TidecastError(f"{key}: give a list of values, or a range such as 0..0.01:11.")
    return given


def range_of(key: str, first: str, last: str, count: str | None, log: str | None) -> Sequence[Any] | Span:
    low, high, whole = float(first), float(last), (first.lstrip("+-") + last.lstrip("+-")).isdigit()
    if not -1e15 < low < high < 1e15 or (log and low <= 0):
        raise TidecastError(f"{key}: a range runs from a lower number to a higher, and with :log stays above 0.")
    if count is None:
        return range(int(low), int(high) + 1) if whole and not log else Span(low, high, bool(log), whole)
    if not 2 <= float(count) <= MAX_VARIANTS:
        raise TidecastError(f"{key}: a range takes from 2 values to the limit of {MAX_VARIANTS:,}.")
    values = [float(f"{value:.12g}") for value in (np.geomspace if log else np.linspace)(low, high, int(count))]
    return [int(value) for value in values] if whole and all(map(float.is_integer, values)) else values


def drawn(axes: list[Sequence[Any] | Span], draws: int, seed: int) -> list[list[Any]]:
    random, found = np.random.default_rng(seed), dict[tuple[Any, ...], None]()
    for _ in range(30 * draws):  # a span of whole numbers may hold fewer than are asked for
        pairs = zip(axes, random.random(len(axes)).tolist(), strict=True)
        picks = tuple(axis.at(share) if isinstance(axis, Span) else int(share * len(axis)) for axis, share in pairs)
        found[picks] = None
        if len(found) == draws:
            break
    return [
        [pick if isinstance(axis, Span) else axis[pick] for axis, pick in zip(axes, picks, strict=True)]
        for picks in found
    ]
