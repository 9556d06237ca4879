"""The rules and costs of each symbol, as arrays. An era is a run of bars over which none of them changes."""

from datetime import date
from typing import Any

import numpy as np

from tidecast.engine.money import BILLION, CENT, MAX_UNITS, SHARE, UNIT
from tidecast.engine.settings import Account
from tidecast.engine.structs import Records, record
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats, History, Levy, value_on

TERMS = record(
    lot=int,
    step=int,
    t_plus_one=bool,
    shortable=bool,
    like_backtrader=bool,
    volume_share=float,
    fee_step=int,
    commission=int,
    min_commission=int,
    slippage=float,
    impact=float,
)
LEVY = record(rate=int, per_share=bool, least=int, most=int, sales_only=bool, step=int, up=bool)
RULES = ["lot", "step", "t_plus_one", "shortable", "like_backtrader", "volume_share"]


class Schedule:
    """`terms`, `levies` and `ticks` are by (era, group); symbols with the same rules share a group."""

    def __init__(self, panel: Panel, account: Account) -> None:
        book, groups = panel.rules, panel.rules.groups(panel.instruments)
        rules = [{rule: book.history(rule, instrument) for rule in RULES} for instrument, _ in groups]
        levies = [list(book.levies(instrument).values()) for instrument, _ in groups]
        ticks = [book.ticks(instrument) for instrument, _ in groups]
        histories = [*(h for group in rules for h in group.values()), *(h for group in levies for h in group), *ticks]
        changes = np.array(sorted({day for history in histories for day in history}), "datetime64[D]")
        starts = np.unique(np.searchsorted(panel.days, changes))  # the first change is before any bar
        starts = starts[starts < len(panel.days)]

        self.eras = np.arange(len(starts), dtype=np.int32).repeat(np.diff(starts, append=len(panel.days)))
        self.groups = np.zeros(len(panel.instruments), np.int64)
        shape = len(starts), len(groups)
        self.terms: Records = np.zeros(shape, TERMS)
        self.levies: Records = np.zeros((*shape, max(map(len, levies))), LEVY)
        self.ticks: Floats = np.zeros((*shape, max(len(bands) for group in ticks for bands in group.values()), 2))
        for group, (_, columns) in enumerate(groups):
            self.groups[columns] = group
            for era, day in enumerate(panel.days[starts].tolist()):
                self.terms[era, group] = terms_on(day, rules[group], account)
                for place, history in enumerate(levies[group]):
                    self.levies[era, group, place] = in_units(value_on(history, day))
                bands = value_on(ticks[group], day)
                self.ticks[era, group, : len(bands)] = bands

    def round_trips(self) -> Floats:
        """Taxes and slippage on a purchase and a sale, as a share of value, by (era, symbol)."""
        levies = self.levies
        rates = np.where(levies["per_share"], 0, levies["rate"] / BILLION) * (2 - levies["sales_only"])
        return np.ascontiguousarray((rates.sum(axis=2) + 2 * self.terms["slippage"])[:, self.groups])


def terms_on(day: date, rules: dict[str, History], account: Account) -> tuple[Any, ...]:
    lot, step, t_plus_one, shortable, like_backtrader, volume_share = (value_on(rules[rule], day) for rule in RULES)
    return (
        round(lot * SHARE),
        round((step or lot) * SHARE),
        t_plus_one,
        shortable,
        like_backtrader,
        account.volume_share or volume_share or np.inf,
        1 if like_backtrader else CENT,
        round(account.commission * BILLION),
        round(account.min_commission * UNIT),
        account.slippage,
        account.impact,
    )


def in_units(levy: Levy) -> tuple[Any, ...]:
    return (
        round((levy.per_share or levy.rate) * BILLION),
        levy.per_share > 0,
        round(levy.least * UNIT),
        MAX_UNITS if levy.most is None else round(levy.most * UNIT),
        levy.sales_only,
        round(levy.up_to * UNIT) if levy.up_to else CENT,
        levy.up_to is not None,
    )
