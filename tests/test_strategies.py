import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, doing, random_walk, rows, scores_for, trade

import tidecast
from tidecast import BuyAndHold, CostAware, LongShort, Threshold, TidecastError, TopK, Weights
from tidecast.strategies.contract import SAMPLE


@pytest.mark.parametrize(
    ("strategy", "forecasts", "holdings", "targets"),
    [
        (Threshold(), [0.01], [0], [1]),
        (Threshold(), [0], [0.9], [0]),
        (Threshold(threshold=1), [2, 2, 1, NAN, NAN], [0, 0.3, 0.2, 0.1, 0], [0.25, NAN, 0, NAN, NAN]),
        (Threshold(band=1), [0.5, -0.5, -1, 1.5], [0, 0.2, 0.2, 0], [NAN, NAN, 0, 0.25]),
        (LongShort(k=1), [1, 3, 2, NAN], [0, 0, 0.5, 0], [-0.5, 0.5, 0, NAN]),
        (LongShort(k=1), [1, 3], [-0.55, 0.7], [NAN, 0.5]),
        (LongShort(k=1), [1, 3, NAN], [0, 0, 0.5], [-0.5, 0, NAN]),
        (LongShort(k=1), [2, 2], [0, 0], [0, 0]),
        (BuyAndHold(), [-1, NAN, 2], [0, 0, 0], [0.5, NAN, 0.5]),
        # A round trip costs 0.002.
        (CostAware(), [0.0019, 0.0021, -0.0009, -0.0011], [0, 0, 0.25, 0.25], [NAN, 0.25, NAN, 0]),
        (CostAware(k=1), [0.003, 0.0049], [1, 0], [NAN, NAN]),
        (CostAware(k=1), [0.003, 0.0051], [1, 0], [0, 1]),
        (CostAware(margin=2), [0.0039], [0], [NAN]),
        (Weights(), [0.3, NAN, 0], [0.1, 0.2, 0.3], [0.3, NAN, 0]),
        (TopK(k=2), [1, 3, NAN, 2], [0, 0, 0, 0], [NAN, 0.5, NAN, 0.5]),
        (TopK(k=2), [1, 2, 3, 4], [0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]),
        (TopK(k=2, drop=1), [1, 2, 3, 4], [0.4, 0.6, 0, 0], [0, NAN, NAN, 0.4]),
        (TopK(k=2, drop=0), [1, 2, 3, 4], [0.5, 0.5, 0, 0], [NAN] * 4),
        (TopK(k=2), [NAN, 2, 3, 4], [0.5, 0.5, 0, 0], [NAN, 0, NAN, 0.5]),
        (TopK(k=2), [NAN] * 3, [0.5, 0.5, 0], [NAN] * 3),
        (TopK(k=1), [5, 5], [0, 1], [NAN, NAN]),
        (TopK(k=2), [3, 1, 2], [0.3, 0.3, 0.3], [NAN, 0, NAN]),
        (TopK(k=2, margin=1), [0.001, 0.002, 0.0031, 0.0039], [0.5, 0.5, 0, 0], [0, NAN, NAN, 0.5]),
        (TopK(k=2, margin=2), [0.001, 0.002, 0.0031, 0.0039], [0.5, 0.5, 0, 0], [NAN] * 4),
        (TopK(k=2, margin=1), [-0.01, -0.02, -0.03], [0, 0, 0], [0.5, 0.5, NAN]),
        (TopK(k=4), [1, 2], [0, 0], [0.25, 0.25]),
    ],
)
def test_decisions(strategy, forecasts, holdings, targets):
    state = SAMPLE._replace(memory=strategy.policy(len(forecasts)).memory, costs=np.full(len(forecasts), 0.002))
    shown = np.array([forecasts, holdings], float)
    assert strategy.decide(*shown, state) == pytest.approx(targets, nan_ok=True)
    np.testing.assert_array_equal(shown, [forecasts, holdings])  # a user's strategy may call it, and read on


@pytest.mark.parametrize("strategy", [Threshold(), TopK(k=1), Weights()])
def test_a_day_without_a_score_is_a_day_without_a_trade(strategy):
    result = trade(bars([10, 10, 10.5, 11, 10.4], "AAPL"), {"AAPL": [1]}, strategy)
    assert rows(result.orders, "side quantity") == [("buy", 1000)]
    assert result.summary["final_equity"] == 10_400


@pytest.mark.parametrize(("symbols", "hash_seed"), [([A, B], "1"), ([B, A], "2")])
def test_a_tie_goes_the_same_way_whatever_the_order_or_hash_seed(symbols, hash_seed, tmp_path):
    frame = pd.concat(bars([10, 10], symbol) for symbol in symbols)
    frame.to_csv(tmp_path / "bars.csv")
    scores_for(frame, {symbol: [1] for symbol in symbols}).to_csv(tmp_path / "scores.csv")
    (tmp_path / "config.toml").write_text(
        'data.bars = "bars.csv"\nmodel = { name = "scores", path = "scores.csv" }\nstrategy = { name = "top-k", k = 1 }'
    )
    command = [sys.executable, "-m", "tidecast", "backtest", "--out", "run"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True)
    assert pd.read_csv(tmp_path / "run" / "fills.csv")["symbol"].tolist() == [A]


@pytest.mark.parametrize(
    ("start", "account", "trades"),
    [("2024-01-08", {}, 1), ("2023-01-09", {}, 0), ("2024-01-08", {"min_commission": 5}, 0)],
)
def test_cost_aware_knows_the_days_taxes_and_the_minimum_commission(start, account, trades):
    # Stamp duty and transfer fees come to 0.052% from 2023-08-28, and 0.102% before.
    assert len(trade(bars([10, 9.9], start=start), {A: [0.0008]}, "cost-aware", **account).fills) == trades


def test_buy_and_hold_tries_again_until_it_has_bought_and_then_never():
    result = trade(bars([10, 11, 10.5, 9.6, 9.7]), {A: [-1] * 5}, BuyAndHold(stop_loss=0.05))
    assert rows(result.fills, "side price") == [("buy", 10.5), ("sell", 9.6)]


def test_a_cap_limits_a_target_and_trims_a_holding_that_outgrows_it():
    result = trade(bars([10, 10, 11, 20, 20], "X_1"), {"X_1": [1]}, Threshold(max_weight=0.2))
    assert rows(result.fills, "side quantity") == [("buy", 200), ("sell", 80)]


@pytest.mark.parametrize("strategy", [BuyAndHold, Threshold, TopK])
def test_a_volatility_target_is_met(strategy):
    frame = random_walk(0, days=1500)  # about 24% a year
    scores = frame[["date"]][100:].assign(score=1)
    extra = {"k": 1} if strategy is TopK else {}
    result = trade(frame, scores, strategy(target_volatility=0.1, **extra), cash=1e6)
    assert result.equity["equity"].pct_change().std() * 252**0.5 == pytest.approx(0.1, rel=0.06)
    assert len(result.fills) < 100


def follow(forecasts, holdings, state, size=1.0):
    state.memory[:] = 0.5 * state.memory + 0.5 * np.nan_to_num(forecasts)
    return np.where(state.memory > 0, size / len(forecasts), 0.0)


class Follower:
    def __init__(self, size):
        self.size, self.seen = size, []

    def decide(self, forecasts, holdings, state):
        self.seen.append(forecasts)
        average = sum(0.5**age * np.nan_to_num(seen) for age, seen in enumerate(reversed(self.seen), 1))
        return {
            symbol: self.size / len(forecasts) * (view > 0) for symbol, view in zip(state.symbols, average, strict=True)
        }


@numba.njit
def follow_fast(forecasts, holdings, state):
    state.memory[:] = 0.5 * state.memory + 0.5 * np.nan_to_num(forecasts)
    return np.where(state.memory > 0, 0.8 / len(forecasts), 0.0)


def test_a_users_decide_runs_as_a_function_a_class_or_compiled(tmp_path):
    frame = tidecast.simulate(3, 120).bars
    scores = frame[["date", "symbol"]].assign(score=np.random.default_rng(0).normal(size=len(frame)))
    forms = [{"name": follow, "size": 0.8}, {"name": Follower, "size": 0.8}, {"name": follow_fast}]
    first, *others = (trade(frame, scores, {**form, "stop_loss": 0.02}, cash=1e6) for form in forms)
    assert "stop-loss" in set(first.orders["type"])
    for other in [*others, tidecast.backtest(first.save(tmp_path / "run") / "config.toml")]:
        pd.testing.assert_frame_equal(first.fills, other.fills, check_exact=True)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (lambda forecasts, holdings, state: [0.5, 0.5], "one target for each symbol"),
        (lambda forecasts, holdings, state: {"600001.SH": 1}, "Did you mean 600000.SH"),
        (lambda forecasts, holdings, state: forecasts[3], r"(?s)test_strategies\.py, line \d+: IndexError.*2024-01-08"),
        (numba.njit(lambda forecasts, holdings, state: np.zeros(2)), "one target for each symbol"),
        (numba.njit(lambda forecasts, holdings, state: 1.0), "one array"),
        ({"name": follow, "siz": 1}, "Did you mean size"),
        ({"name": Follower}, "cannot be set up.*size"),
        ({"name": doing(print), "stop_loss": 0.1}, "does not apply to a backtrader strategy"),
    ],
)
def test_a_mistake_in_a_users_strategy_is_named(strategy, message):
    with pytest.raises(TidecastError, match=message):
        trade(bars([10, 10]), {A: [1]}, strategy)


@pytest.mark.parametrize("labels", [[B, A], [1, 0]])
def test_a_series_of_targets_is_read_by_its_labels(labels):
    frame = pd.concat([bars([10, 10], A), bars([10, 10], B)])
    assert trade(frame, {A: [1]}, lambda *_: pd.Series([0.5, 0], labels)).fills["symbol"].tolist() == [B]


@pytest.mark.parametrize("overlays", [{}, {"max_weight": 0.5}])
def test_an_infinite_target_is_refused_with_its_day(overlays):
    with pytest.raises(TidecastError, match=r"(?s)a finite share.*This was on 2024-01-08"):
        trade(bars([10, 10]), {A: [1]}, {"name": lambda *_: [np.inf], **overlays})
