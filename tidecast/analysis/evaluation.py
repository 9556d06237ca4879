"""All that is said about a run, computed once for the summary, the terminal and the report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tidecast.analysis import performance
from tidecast.analysis.accuracy import Accuracy, assess, rank_ic
from tidecast.analysis.caveats import result_caveats
from tidecast.analysis.performance import Performance
from tidecast.analysis.significance import Interval, alpha_interval
from tidecast.analysis.verdict import Verdict, judge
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
    benchmark_name: str
    benchmark_bars: Panel  # `panel` itself, unless the user chose others
    remarks: list[str]  # on the data and the settings

    @cached_property
    def notes(self) -> list[str]:
        return result_caveats(self.accuracy, self.orders) + self.remarks

    @cached_property
    def benchmark(self) -> Floats:
        return self.growth_of(self.benchmark_bars)

    def growth_of(self, bars: Panel) -> Floats:
        """On the dates of `equity`."""
        return performance.benchmark_growth(bars, self.equity["date"].to_numpy("datetime64[D]"))

    @cached_property
    def outcomes(self) -> Floats:
        return self.panel.forward_returns(self.horizon)

    @cached_property
    def accuracy(self) -> Accuracy:
        return assess(self.scores, self.outcomes, self.horizon)

    @cached_property
    def seed_ics(self) -> list[float]:
        """Empty unless the forecast is an ensemble."""
        seeds = list(self.seed_scores) if len(self.seed_scores) > 1 else []
        return [ic for scores in seeds if (ic := rank_ic(scores, self.outcomes)[0]) is not None]

    @cached_property
    def strategy(self) -> Performance:
        return performance.measure(self.equity["equity"].to_numpy(), self.panel.bars_a_year)

    @cached_property
    def market(self) -> Performance:
        return performance.measure(self.benchmark, self.panel.bars_a_year)

    @property
    def returns(self) -> tuple[Floats, Floats]:
        """The strategy's and the benchmark's."""
        return performance.returns_of(self.equity["equity"].to_numpy()), performance.returns_of(self.benchmark)

    @cached_property
    def alpha(self) -> Interval | None:
        """The lesser of two, since beating an index by holding a stock that beat it is no credit to a forecast."""
        ours, benchmark = self.returns
        yardsticks = [benchmark]
        if self.benchmark_bars is not self.panel:
            yardsticks.append(performance.returns_of(self.growth_of(self.panel)))
        intervals = (alpha_interval(ours, other, self.panel.bars_a_year) for other in yardsticks)
        return min(filter(None, intervals), key=lambda interval: interval.low, default=None)

    @cached_property
    def verdict(self) -> tuple[Verdict, str]:
        word, sentence = judge(self.accuracy, self.strategy.total_return, self.alpha, self.horizon)
        return word, f"{sentence} The data is simulated." if self.panel.simulated else sentence

    @cached_property
    def summary(self) -> dict[str, Any]:
        bars_a_year, accuracy = self.panel.bars_a_year, self.accuracy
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
            "turnover": performance.turnover(self.fills, self.equity, bars_a_year),
            "costs": round(float((self.fills["fees"] + self.fills["slippage"]).sum()), 4),
            "benchmark": {"name": self.benchmark_name, **vars(self.market)},
            "excess_return": float(excess.mean() * bars_a_year) if len(excess) else None,
            "information_ratio": performance.sharpe(excess, bars_a_year),
            "alpha": self.alpha and self.alpha._asdict(),
            "rank_ic": accuracy.rank_ic,
            "rank_ic_by_seed": self.seed_ics,
            "skill": accuracy.skill and accuracy.skill._asdict(),
            "hit_rate": accuracy.hit_rate,
            "majority_rate": accuracy.majority_rate,
            "rmse": accuracy.rmse,
            "rmse_no_change": accuracy.rmse_no_change,
            "rmse_ratio": accuracy.rmse_ratio,
            "notes": self.notes,
        }
