import json
from itertools import combinations

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from tidecast import TidecastError, backtest, simulate, sweep
from tidecast.analysis.overfitting import chance_of_overfitting, tally
from tidecast.cli import app
from tidecast.workflows.experiments import bench
from tidecast.workflows.experiments.grid import variants_of

BARS = simulate(6, 500).bars
SPLIT, EVE = "2016-07-01", "2016-06-30"
FIGURES = ["sharpe", "information_ratio", "total_return", "max_drawdown"]


def config(bars=BARS, **sections):
    return {"data": {"bars": bars}, "model": "ridge", "training": {"test_start": "2016-01-04"}} | sections


def above(forecasts, holdings, state, level=0.0):
    return np.where(forecasts > level, 0.15, 0)


class Above(bt.Strategy):
    params = (("level", 0.0),)

    def next(self):
        self.order_target_percent(target=0.5 * (self.data.forecast[0] > self.p.level))


@pytest.mark.parametrize(
    ("strategy", "grid"),
    [
        ("top-k", {"strategy.k": [1, 3], "strategy.stop_loss": [0.03, 0.5], "account.slippage": [0, 0.002]}),
        ("top-k", {"strategy.name": ["top-k", "threshold"], "strategy.k": [2], "model.window": [2, 5]}),
        ("threshold", {"strategy.threshold": [0, 0.001], "strategy.target_volatility": [0.05]}),
        (above, {"strategy.level": [0, 0.001]}),
        (Above, {"strategy.level": [0, 0.001]}),
    ],
)
def test_each_variant_has_the_figures_of_its_own_backtest(strategy, grid):
    def alone(changes, *more):
        return backtest(config(strategy=strategy), overrides=[*(f"{k}={v}" for k, v in changes.items()), *more]).summary

    swept = sweep(config(strategy=strategy), grid, split=SPLIT)
    for changes, found in zip(swept.variants, swept.table[FIGURES].to_numpy(), strict=True):
        expected = alone(changes, f"data.end={EVE}")
        assert found == pytest.approx([expected[name] for name in FIGURES], rel=1e-9)
    best = swept.variants[swept.table["sharpe"].idxmax()]
    assert swept.chosen == {key: value for key, value in best.items() if key != "account.slippage"}
    assert swept.later.summary["final_equity"] == alone(swept.chosen, f"training.test_start={SPLIT}")["final_equity"]


def test_the_later_period_pays_the_configs_own_costs():
    grid = {"account.slippage": [0, 0.01], "account.commission": [0, 0.001], "rules.stamp_duty": [0, 0.002]}
    swept = sweep(config(strategy="top-k", account={"slippage": 0.003}), grid, split=SPLIT)
    alone = backtest(config(strategy="top-k", account={"slippage": 0.003}), None, [f"training.test_start={SPLIT}"])
    assert (swept.best, swept.chosen, swept.overfitting) == (0, {}, None)
    assert swept.later.summary["costs"] == alone.summary["costs"] > 0
    assert "at the config's own costs" in swept.headline


def test_a_sweep_counts_against_any_run_on_the_days_that_it_saw():
    def tried(start):
        return backtest(config(strategy="top-k"), None, [f"training.test_start={start}"]).summary["trials"]

    swept = sweep(config(), {"strategy.threshold": "-0.001..0.001:30"}, split=SPLIT)
    assert swept.later.summary["trials"]["variants"] == 1
    assert tried(SPLIT)["variants"] == 2
    assert tried("2016-01-04") == {"variants": 33, "spread": None}


def test_later_bars_change_nothing_but_the_chosen_variants_report():
    other = pd.concat([BARS[BARS["date"] < SPLIT], simulate(6, 500, seed=1).bars.query("date >= @SPLIT")])
    grid = {"strategy.threshold": "-0.001..0.001:5", "model.alpha": [10, 1e4]}
    first, second = (sweep(config(bars), grid, split=SPLIT, by="information_ratio") for bars in (BARS, other))
    pd.testing.assert_frame_equal(first.table, second.table)
    assert first.best == first.table["information_ratio"].idxmax()
    assert first.later.summary["final_equity"] != second.later.summary["final_equity"]


def test_it_resumes_where_it_was_stopped(monkeypatch):
    grid, batches, run_batch = {"strategy.threshold": "-0.001..0.001:40"}, [], bench.run_batch

    def dying(*arguments):
        batches.append(arguments)
        if len(batches) == 3:
            raise KeyboardInterrupt
        return run_batch(*arguments)

    settings = config(training={"test_start": "2016-01-04", "workers": 1})
    monkeypatch.setattr(bench, "BATCH_CELLS", 1)
    monkeypatch.setattr(bench, "run_batch", dying)
    with pytest.raises(KeyboardInterrupt):
        sweep(settings, grid)
    assert sweep(settings, grid, overrides=["account.cash=50000"]).resumed == 0
    resumed, afresh = sweep(settings, grid), sweep(settings, grid)
    assert (resumed.resumed, afresh.resumed, len(batches)) == (32, 0, 3 + 3 + 1 + 3)
    assert resumed.table.equals(afresh.table)


def overfitting_of(returns):
    equities = np.cumprod(np.column_stack([np.ones(len(returns)), 1 + returns]), axis=1)
    return chance_of_overfitting(tally(equities, np.zeros(returns.shape[1])).sums, "sharpe", returns.shape[1])


def test_the_chance_of_overfitting_follows_its_definition(monkeypatch):
    returns = np.random.default_rng(0).normal(0, 0.01, (6, 64))
    blocks, logits = np.arange(64) // 4, []
    for half in combinations(range(16), 8):
        inside = np.isin(blocks, half)
        seen, unseen = (returns[:, days].mean(axis=1) / returns[:, days].std(axis=1) for days in (inside, ~inside))
        rank = (unseen.argsort().argsort()[seen.argmax()] + 1) / 7
        logits.append(np.log(rank / (1 - rank)))
    assert overfitting_of(returns) == pytest.approx(np.mean(np.array(logits) <= 0))
    assert overfitting_of(returns + 0.03 * np.eye(6, 1)) == 0
    assert overfitting_of(returns[[0, 0, 0]]) == 0.5
    monkeypatch.setattr("tidecast.analysis.overfitting.MOST_RATIOS", 6 * 1000)
    assert overfitting_of(returns) == pytest.approx(np.mean(np.array(logits) <= 0), abs=0.05)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("5,10", [5, 10]),
        ("top-k, 3", ["top-k", 3]),
        ("2..4", [2, 3, 4]),
        ("0..1:3", [0, 0.5, 1]),
        ("1e-3..0.1:3:log", [0.001, 0.01, 0.1]),
        ('[["a", "b"], "c"]', [["a", "b"], "c"]),
        ("../a.csv", ["../a.csv"]),
    ],
)
def test_ways_to_write_values(text, values):
    assert [variant["model.x"] for variant in variants_of({"model.x": text}, None, 0)] == values


@given(st.integers(1, 60), st.integers(0, 99))
def test_draws_are_distinct_in_range_and_repeatable(draws, seed):
    grid = {"strategy.k": "1..1000000000", "strategy.band": "0.001..0.1:log"}
    drawn = variants_of(grid, draws, seed)
    assert drawn == variants_of(grid, draws, seed)
    assert len({tuple(variant.values()) for variant in drawn}) == draws
    assert all(1 <= variant["strategy.k"] <= 1e9 and 0.001 <= variant["strategy.band"] <= 0.1 for variant in drawn)


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({}, {}, "Name a setting"),
        ({"k": [1]}, {}, "section.key"),
        ({"strategy.treshold": [1]}, {}, "Did you mean threshold"),
        ({"strategy.k": [1, 2]}, {}, "no effect"),
        ({"strategy.band": [0, -1]}, {}, "strategy.band cannot be '-1'"),
        ({"strategy.band": 1}, {}, "give a list"),
        ({"strategy.band": "0..0.5"}, {}, "how many values"),
        ({"strategy.band": "1..999999", "account.cash": "1..999999"}, {}, "over the limit of 100,000"),
        ({"model.alpha": "1..2000"}, {}, "over the limit of 1,000"),
        ({"report.trials": [1, 2]}, {}, "changes no trade"),
        ({"data.start": ["2015-01-01", "2016-11-01"]}, {}, "One variant's bars run from 2016-11-01"),
        ({"data.end": ["2016-01-01"]}, {}, "same days"),
        ({"strategy.band": [0]}, {"by": "sharp"}, "Did you mean sharpe"),
        ({"strategy.band": [0]}, {"split": "2016-01-08"}, "4 days to choose on"),
        ({"strategy.band": [0]}, {"split": "June"}, "Give a date"),
        ({"strategy.threshold": [5]}, {}, "No variant traded"),
    ],
)
def test_mistakes(grid, options, message):
    with pytest.raises(TidecastError, match=message):
        sweep(config(strategy="threshold"), grid, **options)


def test_the_command_saves_a_run_that_can_be_rerun(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BARS.to_csv("bars.csv", index=False)
    (tmp_path / "config.toml").write_text('[data]\nbars = "bars.csv"\n[training]\ntest_start = 2016-01-04\n')
    words = "sweep --over model.name=ridge,reversal --over strategy.k=1..3 --set strategy.name=top-k --out run"
    ran = CliRunner().invoke(app, words.split())
    assert ran.exit_code == 0, ran.output
    summary, table = json.loads((tmp_path / "run/summary.json").read_text()), pd.read_csv("run/variants.csv")
    assert list(table) == ["model.name", "strategy.k", *FIGURES, "chosen"]
    assert table[table["chosen"]].iloc[0, :2].to_dict() == summary["chosen"]
    assert (summary["format_version"], summary["variants"]) == (1, 6)
    assert summary["earlier"]["last_date"] < summary["later"]["first_date"]
    assert backtest("run/chosen/config.toml").summary["final_equity"] == summary["later"]["final_equity"]


def test_the_time_zone_that_dates_the_news_too_early_is_not_chosen():
    """Each tells a day's move at 23:00 on its eve: after that day's open in New York time, and else before it."""
    bars = BARS.assign(score=np.sign(BARS["close"] - BARS["open"]), text="Story " + BARS.index.astype(str))
    news = bars[["symbol", "text", "score"]].assign(time=bars["date"] - pd.Timedelta(hours=1))
    settings = config(news={"files": news, "timezone": "America/New_York"})
    swept = sweep(settings, {"news.timezone": ["America/New_York", "Asia/Shanghai"]}, split=SPLIT)
    assert swept.best == 1
    assert (swept.chosen, swept.later.config.news.timezone) == ({}, "America/New_York")
