"""All that is said about a run, computed once for the summary, the terminal and the report."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.analysis import performance
from tidecast.analysis.accuracy import Accuracy, assess, rank_ic
from tidecast.analysis.caveats import accuracy_caveats
from tidecast.analysis.news import NewsEffect
from tidecast.analysis.performance import Performance
from tidecast.analysis.significance import Interval, alpha_interval
from tidecast.analysis.trials import Trials, deflated_sharpe
from tidecast.analysis.verdict import Verdict, judge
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
    equity: pd.DataFrame
    fills: pd.DataFrame
    orders: pd.DataFrame
    events: pd.DataFrame
    ambiguous_bars: int
    failed_fits: list[str]
    benchmark_name: str
    benchmark_bars: Panel  # `panel` itself, unless the user chose others
    remarks: list[str]  # on the data and the settings
    news: NewsEffect | None = None
    trials: Trials = field(default_factory=Trials)  # that this run was chosen from

    @cached_property
    def notes(self) -> list[str]:
        failed = f"Fits that failed, and so gave no forecast: {some(self.failed_fits, '; ')}."
        news = [self.news.note] if self.news else []
        return [failed] * bool(self.failed_fits) + news + accuracy_caveats(self.accuracy) + self.remarks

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
        return np.where(self.panel.members, self.panel.forward_returns(self.horizon), np.nan)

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
    def alpha(self) -> Interval | None:
        """The lesser of two, since beating an index by holding a stock that beat it is no credit to a forecast."""
        ours, benchmark = self.returns
        yardsticks = [benchmark]
        if self.benchmark_bars is not self.panel:
            yardsticks.append(performance.returns_of(self.growth_of(self.panel)))
        intervals = (alpha_interval(ours, other, self.panel.days_a_year) for other in yardsticks)
        return min(filter(None, intervals), key=lambda interval: interval.low, default=None)

    @cached_property
    def deflated_sharpe(self) -> float | None:
        return deflated_sharpe(self.returns[0], self.trials, self.panel.days_a_year)

    @cached_property
    def verdict(self) -> tuple[Verdict, str]:
        if self.failed_fits and not self.accuracy.bars:
            return "no-skill", "No skill: every fit diverged or went constant, so there was no forecast to trade."
        word, sentence = judge(self.accuracy, self.judged_days, self.strategy.total_return, self.alpha, self.horizon)
        return word, f"{sentence} The data is simulated." if self.panel.simulated else sentence

    def cash_from(self, event: str) -> float:
        return round(float(self.events["cash"][self.events["event"] == event].sum()), 4)

    @cached_property
    def summary(self) -> dict[str, Any]:
        bars_a_year, accuracy = self.panel.days_a_year, self.accuracy
        excess = np.subtract(*self.returns)
        return {
            "verdict": self.verdict[0],
            "verdict_sentence": self.verdict[1],
            "simulated": self.panel.simulated,
            "first_date": f"{self.equity['date'].iloc[0]:%Y-%m-%d}",
            "last_date": f"{self.equity['date'].iloc[-1]:%Y-%m-%d}",
            "bars_a_year": bars_a_year,
            "final_equity": float(self.equity["equity"].iloc[-1]),
            **vars(self.strategy),
            "turnover": performance.turnover(self.fills, self.equity, len(excess) / bars_a_year),
            "costs": round(
                float((self.fills["fees"] + self.fills["slippage"]).sum()) - self.cash_from("borrow-fee"), 4
            ),
            "dividends": self.cash_from("distribution"),
            "borrow_fees": abs(self.cash_from("borrow-fee")),
            "ambiguous_bars": self.ambiguous_bars,
            "benchmark": {"name": self.benchmark_name, **vars(self.market)},
            "excess_return": float(excess.mean() * bars_a_year) if len(excess) else None,
            "information_ratio": performance.sharpe(excess, bars_a_year),
            "alpha": self.alpha and self.alpha._asdict(),
            "deflated_sharpe": self.deflated_sharpe,
            "trials": self.trials._asdict(),
            "rank_ic": accuracy.rank_ic,
            "rank_ic_by_seed": self.seed_ics,
            "skill": accuracy.skill and accuracy.skill._asdict(),
            "hit_rate": accuracy.hit_rate,
            "majority_rate": accuracy.majority_rate,
            "rmse": accuracy.rmse,
            "rmse_no_change": accuracy.rmse_no_change,
            "rmse_ratio": accuracy.rmse_ratio,
            "news": self.news and self.news.summary,
            "failed_fits": self.failed_fits,
            "notes": self.notes,
        }
