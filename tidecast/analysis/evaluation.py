"""All that is said about a run, computed once for the summary, the terminal and the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.analysis import performance
from tidecast.analysis.accuracy import Accuracy, assess, centred_ranks, rank_ic
from tidecast.analysis.break_even import BreakEven, break_even, payoffs_of
from tidecast.analysis.caveats import accuracy_caveats
from tidecast.analysis.evidence import Evidence, against_no_change, direction_terms
from tidecast.analysis.news import NewsEffect
from tidecast.analysis.performance import Performance
from tidecast.analysis.shortfall import Frictions, Replay, Traded
from tidecast.analysis.significance import Interval, alpha_terms, bootstrap_interval, mean_interval, p_above
from tidecast.analysis.summary import summarise
from tidecast.analysis.trials import Trials, deflated_sharpe
from tidecast.analysis.verdict import Verdict, judge
from tidecast.analysis.waterfall import Waterfall, build_waterfall
from tidecast.errors import some
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats


@dataclass(frozen=True)
class Evaluation:
    title: str
    panel: Panel
    scores: Floats
    seed_scores: Floats  # (seed, date, symbol)
    horizon: int
    statement: Traded
    failed_fits: list[str]
    benchmark_name: str
    benchmark_bars: Panel  # `panel` itself, unless the user chose others
    remarks: Callable[[], list[str]]  # on the data and the settings
    news: NewsEffect | None = None
    trials: Trials = field(default_factory=Trials)  # that this run was chosen from
    frictions: Frictions | None = None  # without them there is no waterfall
    insights: Sequence[tuple[str, int, int, Mapping[str, Floats]]] = ()  # each fit's model, first bar, seed and arrays

    @property
    def equity(self) -> pd.DataFrame:
        return self.statement.equity

    @property
    def fills(self) -> pd.DataFrame:
        return self.statement.fills

    @property
    def orders(self) -> pd.DataFrame:
        return self.statement.orders

    @property
    def events(self) -> pd.DataFrame:
        return self.statement.events

    @cached_property
    def notes(self) -> list[str]:
        failed = f"Fits that failed, and so gave no forecast: {some(self.failed_fits, '; ')}."
        news = [self.news.note] if self.news else []
        return [failed] * bool(self.failed_fits) + news + accuracy_caveats(self.accuracy) + self.remarks()

    @cached_property
    def benchmark(self) -> Floats:
        return self.growth_of(self.benchmark_bars)

    @cached_property
    def closes(self) -> NDArray[np.intp]:
        """The bars on which money is measured: the first, the last, and each that ends a day."""
        first, last = len(self.panel.dates) - len(self.equity), len(self.panel.dates) - 1
        return np.union1d([first, last], first + np.flatnonzero(self.panel.ends_day[first:]))

    @cached_property
    def daily_equity(self) -> Floats:
        return np.asarray(self.equity["equity"].to_numpy()[self.closes - self.closes[0]])

    def growth_of(self, bars: Panel) -> Floats:
        """At `closes`, from 1."""
        days = self.panel.days[self.closes]
        growth = performance.benchmark_growth(bars)[
            self.closes if bars is self.panel else np.searchsorted(bars.days, days, side="right") - 1
        ]
        return np.asarray(growth / growth[0])

    @cached_property
    def outcomes(self) -> Floats:
        return self.outcomes_after(self.horizon)

    def outcomes_after(self, horizon: int) -> Floats:
        return np.where(self.panel.members, self.panel.forward_returns(horizon), np.nan)

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        """Of the forecasts and the outcomes, centred: across each day's symbols, or over time if there is one."""
        paired = ~np.isnan(self.scores + self.outcomes)
        x, y = np.where(paired, self.scores, np.nan), np.where(paired, self.outcomes, np.nan)
        return (centred_ranks(x.T).T, centred_ranks(y.T).T) if self.alone else (centred_ranks(x), centred_ranks(y))

    @cached_property
    def alone(self) -> bool:
        """Whether only one symbol is judged."""
        return bool((~np.isnan(self.scores + self.outcomes)).any(axis=0).sum() == 1)

    @cached_property
    def accuracy(self) -> Accuracy:
        return assess(self.scores, self.outcomes, self.horizon)

    @cached_property
    def judged_days(self) -> int:
        """With a forecast and an outcome."""
        return len(np.unique(self.panel.days[~np.isnan(self.scores + self.outcomes).all(axis=1)]))

    @cached_property
    def seed_ics(self) -> list[float]:
        """Empty unless the forecast is an ensemble."""
        seeds = list(self.seed_scores) if len(self.seed_scores) > 1 else []
        return [ic for scores in seeds if (ic := rank_ic(scores, self.outcomes)[0]) is not None]

    @cached_property
    def strategy(self) -> Performance:
        deepest = float(performance.drawdowns(self.equity["equity"].to_numpy()).max())
        return replace(performance.measure(self.daily_equity, self.panel.days_a_year), max_drawdown=deepest)

    @cached_property
    def market(self) -> Performance:
        return performance.measure(self.benchmark, self.panel.days_a_year)

    @property
    def returns(self) -> tuple[Floats, Floats]:
        """The strategy's and the benchmark's."""
        return performance.returns_of(self.daily_equity), performance.returns_of(self.benchmark)

    @cached_property
    def alphas(self) -> list[Floats]:
        """The terms of each. Beating an index by holding a stock that beat it is no credit to a forecast."""
        ours, benchmark = self.returns
        yardsticks = [benchmark]
        if self.benchmark_bars is not self.panel:
            yardsticks.append(performance.returns_of(self.growth_of(self.panel)))
        return [self.panel.days_a_year * alpha_terms(ours, other) for other in yardsticks]

    @cached_property
    def alpha(self) -> Interval | None:
        """The lowest interval, by either method and against either yardstick."""
        both = [(mean_interval(terms), bootstrap_interval(terms, self.overlap)) for terms in self.alphas]
        intervals = [interval for pair in both if pair[0] for interval in pair if interval]
        return min(intervals, key=lambda interval: interval.low, default=None)

    @property
    def overlap(self) -> int:
        """The horizon, in days."""
        return -(-self.horizon * self.panel.days_a_year // self.panel.bars_a_year)

    @cached_property
    def excess(self) -> Interval | None:
        """The net return over the benchmark's, for a year."""
        return bootstrap_interval(self.panel.days_a_year * np.subtract(*self.returns), self.overlap)

    @cached_property
    def evidence(self) -> Evidence:
        direction = p_above(direction_terms(self.scores, self.outcomes), self.horizon)
        return Evidence(against_no_change(self.scores, self.outcomes, self.horizon), direction, self.accuracy.skill_p)

    @cached_property
    def deflated_sharpe(self) -> float | None:
        return deflated_sharpe(self.returns[0], self.trials, self.panel.days_a_year)

    @cached_property
    def deflated_alpha(self) -> float | None:
        """The trials' Sharpe ratios are mostly the market's, so their spread would understate the luck in alpha."""
        found = [deflated_sharpe(terms, Trials(self.trials.variants), self.panel.days_a_year) for terms in self.alphas]
        return min((confidence for confidence in found if confidence is not None), default=None)

    @cached_property
    def waterfall(self) -> Waterfall | None:
        """It may run the engine once more, so the summary does without."""
        years = (len(self.closes) - 1) / self.panel.days_a_year
        return self.frictions and build_waterfall(
            Replay(self.panel, self.statement), self.scores, self.frictions, years
        )

    @cached_property
    def break_even(self) -> BreakEven:
        outcomes = np.where(np.isnan(self.scores), np.nan, self.outcomes)
        payoffs = payoffs_of(self.ranks, outcomes, self.horizon, axis=0 if self.alone else 1)
        alpha = self.alpha.estimate * (len(self.closes) - 1) / self.panel.days_a_year if self.alpha else None
        return break_even(Replay(self.panel, self.statement), alpha, payoffs)

    @cached_property
    def verdict(self) -> tuple[Verdict, str]:
        if self.failed_fits and not self.accuracy.bars:
            return "no-skill", "No skill: every fit diverged or went constant, so there was no forecast to trade."
        tried = self.trials.variants, self.deflated_alpha
        word, sentence = judge(
            self.accuracy,
            self.judged_days,
            self.strategy.total_return,
            self.alpha,
            self.horizon,
            *tried,
            self.statement.heeded,
        )
        return word, f"{sentence} The data is simulated." if self.panel.simulated else sentence

    def cash_from(self, event: str) -> float:
        return round(float(self.events["cash"][self.events["event"] == event].sum()), 4)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return summarise(self)
