"""A finished comparison of models."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tidecast.analysis.charts import BENCHMARK, STRATEGY, Chart, literal, short
from tidecast.analysis.dossier import Dossier, Part, records
from tidecast.analysis.league import LEVEL, Entrant, confidence_set, differences, pairs_of
from tidecast.analysis.tables import IC, PERCENT, RATIO, Figures, show, span
from tidecast.errors import some
from tidecast.market.rules import Dates

COLUMNS = {
    "model": ("Model", "{}"),
    "verdict": ("Verdict", "{}"),
    "rank_ic": ("Rank IC", IC),
    "annual_return": ("A year", PERCENT),
    "sharpe": ("Sharpe", RATIO),
    "turnover": ("Turnover", "{:.1f}x"),
}


@dataclass(frozen=True, repr=False)
class Standings(Dossier):
    title: str = field()
    entrants: dict[str, Entrant]  # the highest net return first
    baselines: list[str]  # the benchmark among them
    dates: Dates
    stock_days: int
    variants_tried: int
    days_a_year: int
    horizon: int
    notes: list[str] = field()
    settings: str
    simulated: bool

    @cached_property
    def table(self) -> pd.DataFrame:
        """A `p_best` under 0.05 puts a model outside that confidence set."""
        entrants = self.entrants
        money = confidence_set({label: each.returns for label, each in entrants.items()}, self.horizon)
        skills = {label: each.skill for label, each in entrants.items() if each.skill is not None}
        accuracy = confidence_set(skills, self.horizon)
        rows = [
            {"model": label, "baseline": label in self.baselines, **each.figures}
            | {"p_best_return": money[label], "p_best_rank_ic": accuracy.get(label)}
            for label, each in entrants.items()
        ]
        return pd.DataFrame(rows)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        return pairs_of(self.entrants, self.days_a_year, self.horizon)

    def contenders(self, figure: str) -> list[str]:
        """The model confidence set for "return" or "rank_ic". With too few days, nobody is ruled out."""
        able = [label for label, each in self.entrants.items() if figure == "return" or each.skill is not None]
        chances = {row["model"]: row[f"p_best_{figure}"] for row in records(self.table)}
        return [label for label in able if chances[label] is None or chances[label] >= LEVEL]

    @property
    def headline(self) -> str:
        return self.outcome() + " The data is simulated." * self.simulated

    def outcome(self) -> str:
        leader, ahead = next(iter(self.entrants.items()))
        rivals = [label for label in self.contenders("return") if label != leader]
        plain = [label for label in rivals if label in self.baselines]
        if leader in self.baselines:
            return f"No model earned more than a baseline: {leader} earned the most."
        if plain:
            return f"No model surely beats the baselines: {leader} earned the most, but {some(plain)} may be as good."
        if (verdict := ahead.figures["verdict"]) != "profitable":
            return f"{leader} did best, and beats the baselines, but its own verdict is {verdict}."
        if rivals:
            return f"{leader} earned the most, and surely beats the baselines, but {some(rivals)} may be as good."
        return f"{leader} earned the most, by more than luck would explain."

    @property
    def tone(self) -> str:
        clear = not set(self.contenders("return")) & set(self.baselines)
        return next(iter(self.entrants.values())).figures["verdict"] if clear else ""

    def facts(self) -> dict[str, Any]:
        first, last = self.dates[[0, -1]].astype("datetime64[D]").astype(str).tolist()
        return {
            "first_date": first,
            "last_date": last,
            "stock_days": self.stock_days,
            "variants_tried": self.variants_tried,
            "models": records(self.table),
            "confidence_sets": {figure: self.contenders(figure) for figure in ("return", "rank_ic")},
        }

    def sheets(self) -> dict[str, pd.DataFrame]:
        return {"models": self.table, "pairs": self.pairs}

    def settings_text(self) -> str:
        return self.settings

    def parts(self) -> list[Part]:
        rows, (leader, ahead) = records(self.table), next(iter(self.entrants.items()))
        figures = [tuple(show(row[key], form) for key, (_, form) in COLUMNS.items()) for row in rows]
        gaps = {
            label: differences(each, ahead, self.days_a_year, self.horizon) for label, each in self.entrants.items()
        }
        tests = [
            (
                label := row["model"],
                "" if label == leader else span(gaps[label]["return"], PERCENT),
                "" if label == leader else span(gaps[label]["rank_ic"], IC),
                *(standing(row[key]) for key in ("p_best_return", "p_best_rank_ic")),
            )
            for row in rows
        ]
        return [
            Part(
                "After costs",
                f"Every model has a forecast on the same {self.stock_days:,} stock-days, and the same strategy and "
                f"costs. Variants tried, which the verdicts allow for: {self.variants_tried:,}. "
                "Rank IC is how well a forecast ordered the returns that followed: 0 is chance. naive forecasts no "
                "change, and reversal the opposite of the recent move. A verdict is profitable only if the forecast "
                "beats chance, and its gain beats both luck and its exposure to the market.",
                Figures(tuple(heading for heading, _ in COLUMNS.values()), figures),
                {"growth": self.growth_chart()},
            ),
            Part(
                f"Against {leader}",
                "Paired 95% intervals, day by day: one that spans 0 could be luck. The last two columns say whether a "
                "model may be the best, by the 95% model confidence sets, with their p-values. Unlike the intervals, "
                "these allow for the number of models.",
                Figures(("Model", "Return a year", "Rank IC", "Best return?", "Best IC?"), tests),
                {"accuracy": self.accuracy_chart()},
            ),
        ]

    def growth_chart(self) -> Chart:
        dates, lines = self.dates.astype(str).tolist(), []
        for place, (label, each) in enumerate(self.entrants.items()):
            style = {"width": 1.5, "dash": "dot" if label in self.baselines else "solid"}
            line = {"name": literal(label), "x": dates, "y": short(np.cumprod(np.append(1, 1 + each.returns)))}
            lines += [line | {"line": style}] * (place < 8 or label in self.baselines)
        return {"data": lines, "layout": {"hovermode": "x unified"}}

    def accuracy_chart(self) -> Chart:
        rows = self.table.dropna(subset=["rank_ic", "annual_return"])
        dots = {"x": rows["rank_ic"].tolist(), "y": rows["annual_return"].tolist(), "mode": "markers+text"}
        dots |= {
            "text": [literal(label[:16]) for label in rows["model"]],
            "textposition": "top center",
            "cliponaxis": False,
        }
        marker = {"size": 9, "color": [BENCHMARK if plain else STRATEGY for plain in rows["baseline"]]}
        axes = {
            "xaxis": {"title": {"text": "Rank IC"}},
            "yaxis": {"title": {"text": "Net a year"}, "tickformat": ".0%"},
        }
        return {"data": [dots | {"marker": marker}], "layout": axes}


def standing(chance: float | None) -> str:
    return "n/a" if chance is None else f"{'maybe' if chance >= LEVEL else 'no'} ({chance:.2f})"
