"""A finished sweep. It holds no later-period figure of any variant but the chosen one."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tidecast.analysis.charts import BENCHMARK, STRATEGY, Chart, equity_chart, literal, short
from tidecast.analysis.dossier import Dossier, Part, records
from tidecast.analysis.heatmaps import heat_maps
from tidecast.analysis.overfitting import RATIOS, Tally, chance_of_overfitting, ratio_of
from tidecast.analysis.performance import returns_of
from tidecast.analysis.tables import PERCENT, RATIO, Figures, money_figures, show
from tidecast.analysis.trials import Trials, deflated_sharpe
from tidecast.market.rules import Dates, Floats
from tidecast.workflows.config_dump import as_toml, dump_config
from tidecast.workflows.experiments.grid import choices_in
from tidecast.workflows.result import Result

SHOWN = 10
COLUMNS = {
    "sharpe": ("Sharpe", RATIO),
    "information_ratio": ("Information ratio", RATIO),
    "total_return": ("Total return", PERCENT),
    "max_drawdown": ("Max drawdown", "{:.1%}"),
}


@dataclass(frozen=True, repr=False)
class Sweep(Dossier):
    variants: list[dict[str, Any]]
    tally: Tally
    by: str
    best: int
    # Of the earlier period.
    closes: Dates
    equity: Floats  # the chosen variant's
    benchmark: tuple[str, Floats]  # its name and returns
    later: Result
    resumed: int  # variants that an interrupted sweep had done

    @property
    def chosen(self) -> dict[str, Any]:
        """The best variant's settings, but for any facts, such as costs and rules."""
        return choices_in(self.variants[self.best])

    @property
    def keys(self) -> list[str]:
        return list(self.variants[0])

    @property
    def days_a_year(self) -> int:
        return self.later.evaluation.panel.days_a_year

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each variant's settings and its figures in the earlier period, in the order asked for."""
        sums, days = self.tally.sums, len(self.closes) - 1
        settings = {key: [as_cell(variant[key]) for variant in self.variants] for key in self.keys}
        ratios = {name: ratio_of(sums, name, days) * np.sqrt(self.days_a_year) for name in RATIOS}
        money = {"total_return": self.tally.total_return, "max_drawdown": self.tally.max_drawdown}
        return pd.DataFrame(settings | ratios | money | {"chosen": np.arange(len(sums)) == self.best})

    @cached_property
    def overfitting(self) -> float | None:
        """Among variants with the best one's facts. Cheap ones always beat dear ones, which is no skill."""
        facts = self.table[[key for key in self.keys if key not in self.chosen]]
        rivals = (facts == facts.iloc[self.best]).all(axis=1).to_numpy()
        return chance_of_overfitting(self.tally.sums[rivals], self.by, len(self.closes) - 1)

    @cached_property
    def deflated_sharpe(self) -> float | None:
        """Of the chosen variant in the earlier period. The later one saw only that one."""
        return deflated_sharpe(returns_of(self.equity), Trials.of(self.table["sharpe"]), self.days_a_year)

    @property
    def title(self) -> str:  # type: ignore[override]
        first, last = self.closes[[0, -1]].astype("datetime64[D]")
        return f"{len(self.variants):,} variants, chosen on {first} to {last}"

    @property
    def headline(self) -> str:
        chosen = ", ".join(f"{key} = {as_cell(value)}" for key, value in self.chosen.items())
        choice = f"Chosen: {chosen}." if chosen else "Only costs and other facts were varied, so nothing was chosen."
        terms = "" if list(self.chosen) == self.keys else ", at the config's own costs and other facts"
        return f"{choice} In the later period{terms}: {self.later.evaluation.verdict[1]}"

    @property
    def tone(self) -> str:
        return self.later.verdict

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        spent = "The later period is untouched only once. If you sweep again because of it, you are choosing on it."
        if (tried := self.later.evaluation.trials.variants) > 1:
            spent = f"The later period is not untouched: its verdict allows for {tried:,} variants tried on it."
        return [spent, *self.later.evaluation.notes]

    def facts(self) -> dict[str, Any]:
        (row,), (first, last) = records(self.table.iloc[[self.best]]), self.closes[[0, -1]].astype("datetime64[D]")
        earlier = {"first_date": str(first), "last_date": str(last), **{key: row[key] for key in COLUMNS}}
        return {
            "variants": len(self.variants),
            "by": self.by,
            "chosen": {key: as_cell(value) for key, value in self.chosen.items()},
            "probability_of_overfitting": self.overfitting,
            "earlier": earlier | {"deflated_sharpe": self.deflated_sharpe},
            "later": self.later.summary,
        }

    def sheets(self) -> dict[str, pd.DataFrame]:
        return {"variants": self.table}

    def settings_text(self) -> str:
        return dump_config(self.later.config)[0]

    def write(self, folder: Path) -> None:
        super().write(folder)
        (folder / "chosen").mkdir()
        self.later.write(folder / "chosen")

    def parts(self) -> list[Part]:
        run, keys, name = self.later.evaluation, self.keys, COLUMNS[self.by][0]
        rows = [
            (*(str(row[key]) for key in keys), *(show(row[key], form) for key, (_, form) in COLUMNS.items()))
            for row in records(self.table.sort_values(self.by, ascending=False, kind="stable").head(SHOWN))
        ]
        doubts = [
            ("Probability of overfitting", show(self.overfitting, "{:.0%}")),
            ("Deflated Sharpe", show(self.deflated_sharpe, "{:.0%}")),
        ]
        return [
            Part(
                f"The later period, {run.summary['first_date']} to {run.summary['last_date']}",
                "This sweep ran only the chosen variant here, on a new account. These are the figures to quote.",
                money_figures(run),
                {"later": equity_chart(run)},
            ),
            Part(
                "Was the choice luck?",
                "The first is how often the best variant in one half of the earlier period fell below the median in "
                "the other: near 50%, choosing tells nothing. The second is the confidence that the chosen variant's "
                "Sharpe ratio beats the best that so many tries give by luck.",
                Figures(("Earlier period", ""), doubts),
            ),
            Part(
                f"The best in the earlier period, by {name}",
                "Choosing flatters these figures. variants.csv has every variant.",
                Figures((*keys, *(heading for heading, _ in COLUMNS.values())), rows),
                {"earlier": self.earlier_chart()},
            ),
            Part(
                f"{name} in the earlier period, by setting",
                "Each point is the mean over the other settings. Trust a broad plateau more than a lone peak.",
                charts=heat_maps(self.table, keys, self.by),
            ),
        ]

    def earlier_chart(self) -> Chart:
        (name, returns), dates = self.benchmark, self.closes.astype(str).tolist()
        held = self.equity[0] * np.cumprod(np.append(1, 1 + returns))
        lines = [(literal(name), held, BENCHMARK), ("Best", self.equity, STRATEGY)]
        data = [
            {"name": label, "x": dates, "y": short(y), "line": {"color": ink, "width": 1.5}} for label, y, ink in lines
        ]
        return {"data": data, "layout": {"hovermode": "x unified"}}


def as_cell(value: Any) -> int | float | str:
    """A setting as a table can hold it."""
    if isinstance(value, np.generic | int | float | str):
        return as_toml(value)  # type: ignore[no-any-return]
    if isinstance(value, pd.DataFrame):
        return f"a table of {len(value):,} rows"
    return str(getattr(value, "__name__", value))
