"""The dated rule tables of rules.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from tidecast.market.symbols import Instrument

Dates = NDArray[np.datetime64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
DatedRows = Sequence[tuple[date, float, float]]

# Adjusted prices are off the ticks, and a rounded 10% limit can show in them as 9.8%.
OFF_TICK_SLACK = 0.002


@dataclass(frozen=True)
class Session:
    zone: str
    close: time
    days_a_year: int


@dataclass(frozen=True)
class Board:
    lot: float = 1  # the smallest purchase
    step: float = 1  # and what it grows by
    tick: float = 0
    t_plus_one: bool = False
    limits: DatedRows = ()
    limits_round_inward: bool = False
    fees_in_cents: bool = True

    def price_limits(self, dates: Dates, reference: Floats, is_st: Mask) -> tuple[Floats, Floats]:
        """The lowest and highest price allowed on each date; NaN where there is no limit."""
        normal, special = in_force(self.limits, dates, before=np.nan).T
        percent = np.where(is_st, special, normal)
        ticks = np.rint(reference / self.tick)
        # Whole numbers throughout: rounding floats gets one limit in 25 wrong.
        swing = ticks * percent
        rise = np.maximum(np.floor((swing + (0 if self.limits_round_inward else 50)) / 100), 1)
        fall = np.maximum(np.floor((swing + (0 if self.limits_round_inward else 49)) / 100), 1)
        on_tick = np.abs(reference / self.tick - ticks) < 0.01
        reach = reference * (percent / 100 - OFF_TICK_SLACK)
        return (
            np.where(on_tick, (ticks - fall) * self.tick, reference - reach),
            np.where(on_tick, (ticks + rise) * self.tick, reference + reach),
        )


@dataclass(frozen=True)
class Levy:
    venues: Sequence[str]
    sides: Sequence[str]
    rates: DatedRows

    def applies_to(self, instrument: Instrument) -> bool:
        return instrument.board in self.venues or instrument.venue in self.venues


def in_force(rows: DatedRows, dates: Dates, before: float) -> Floats:
    """Each date's two figures from a dated table."""
    starts = np.array([row[0] for row in rows], "datetime64[D]")
    figures = np.array([(before, before), *(row[1:] for row in rows)], float)
    return figures[np.searchsorted(starts, dates, side="right")]


TABLES = tomllib.loads(files(__package__).joinpath("rules.toml").read_text("utf-8"))
SESSIONS = {name: Session(**table) for name, table in TABLES["markets"].items()}
BOARDS = {name: Board(**table) for name, table in TABLES["boards"].items()}
LEVIES = [Levy(**table) for table in TABLES["levies"]]
