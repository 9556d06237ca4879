"""The factors, ranks across symbols, and the labels and losses that choose between them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, candles, panel_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import percentileofscore
from test_kernel import check_against_torch

import tidecast as tc
from tidecast.models.dataset import build_dataset, columns_for, lookback, sources_of
from tidecast.models.factors import FACTORS
from tidecast.models.fitting import fitter_for
from tidecast.models.ranks import rank_in_place
from tidecast.models.targets import targets_of
from tidecast.models.walkforward import walk_forward

COLUMNS = ["turnover_rate", "amount"]
QUICK = tc.Training(test_start="2015-10-01", refit="never", seeds=1, epochs=3, patience=0)


def market(symbols=12, days=260, carry=0.0):
    """Each day's return from open to open is `carry` of the last day's move, and noise."""
    random, frames = np.random.default_rng(0), []
    for number in range(symbols):
        moves = random.normal(0, 0.01, days)
        for day in range(1, days):
            moves[day] += carry * moves[day - 1]
        close = 20 * np.cumprod(1 + moves + random.normal(0, 0.002, days))
        opens, (up, down, size) = close / (1 + moves), random.uniform(0.001, 0.01, (3, days))
        high, low, volume = np.maximum(opens, close) * (1 + up), np.minimum(opens, close) * (1 - down), 1e8 * size
        columns = {"open": opens, "high": high, "low": low, "volume": volume, "turnover_rate": 100 * size}
        frames.append(bars(close, f"X_{number:02}", "2015-01-05", amount=volume * (opens + close) / 2, **columns))
    return pd.concat(frames, ignore_index=True)


def factors_of(frame, **data):
    dataset = build_dataset(panel_of(frame, columns=COLUMNS, **data), 1, list(FACTORS))
    return pd.DataFrame(dataset.features, columns=[name.removeprefix("factors.") for name in FACTORS])


def test_factors_equal_pandas():
    frame = market(2, 150)
    found, one = factors_of(frame)[150:].reset_index(), frame[150:].reset_index()
    close, volume = np.log(one["close"]), np.log(one["volume"])
    returns, lowest, highest = close.diff(), np.log(one["low"]).rolling(10).min(), np.log(one["high"]).rolling(10).max()
    expected = {
        "return_60": close.diff(60) / 60,
        "overnight_5": (np.log(one["open"]) - close.shift()).rolling(5).mean(),
        "over_vwap_1": close - np.log(one["amount"] / one["volume"]),
        "turnover_20": one["turnover_rate"].rolling(20).mean(),
        "volatility_20": returns.rolling(20).std(ddof=0),
        "skew_20": returns.rolling(20).skew() * 18 / np.sqrt(20 * 19),
        "best_5": returns.rolling(5).max(),
        "stochastic_10": (close - lowest) / (highest - lowest),
        "price_volume_10": close.rolling(10).corr(volume),
        "autocorrelation_60": returns.rolling(60).corr(returns.shift()),
        "up_volume_5": (np.sign(returns) * one["volume"]).rolling(5).sum() / one["volume"].rolling(5).sum(),
        "illiquidity_20": np.log((returns.abs() / one["amount"] * 1e6).rolling(20).mean()),
    }
    assert len(FACTORS) == 180
    assert (found.std() > 0).sum() == 1 + 180 - 8  # the index; no limit is met
    for name, values in expected.items():
        np.testing.assert_allclose(found[name][62:], values[62:], rtol=1e-5, atol=1e-8, err_msg=name)


def test_limit_moves_by_hand():
    found = factors_of(candles(10, (10, 11, 10, 11), (11, 12.1, 11, 12), (12, 12, 10.8, 10.8)))
    assert found[["limit_up_1", "touched_up_1", "limit_down_1"]].T.to_numpy().tolist() == [
        [0, 1, 0, 0],
        [0, 1, 1, 0],
        [0, 0, 0, 1],
    ]


def test_a_split_moves_no_factor():
    frame = market(1, 100)
    split = np.where(frame.index < 70, 1, 2)
    prices = {name: frame[name] / split for name in ("open", "high", "low", "close")}
    halved = frame.assign(**prices, volume=frame["volume"] * split, adj_factor=split)
    np.testing.assert_allclose(factors_of(halved), factors_of(frame), rtol=1e-5, atol=1e-7)


def test_adjusted_prices_give_no_size_of_trade():
    frame = market(1, 30).drop(columns="amount")
    assert factors_of(frame)["value_20"].all()
    assert not factors_of(frame, adjusted="forward")[["value_20", "illiquidity_5"]].to_numpy().any()


def test_on_adjusted_prices_the_typical_price_stands_in_for_the_vwap():
    frame = market(1, 30)
    logs = np.log(frame[["high", "low", "close"]])
    found = factors_of(frame, adjusted="forward")["over_vwap_1"]
    np.testing.assert_allclose(found, logs["close"] - logs.mean(axis=1), atol=1e-6)


def test_a_factor_hangs_on_no_more_than_its_reach():
    frame = market(1, 100)
    for reach in {factor.reach for factor in FACTORS.values()}:
        names = [name.removeprefix("factors.") for name, factor in FACTORS.items() if factor.reach == reach]
        assert factors_of(frame[-reach:])[names].iloc[-1].tolist() == factors_of(frame)[names].iloc[-1].tolist()
    assert lookback(tc.XGBoost(features="factors")) == 62
    assert lookback(tc.XGBoost(features="factors", scaler="rank")) == 121
    assert lookback(tc.Gru(scaler="rank")) is None


@pytest.mark.parametrize("lacks", [COLUMNS, [*COLUMNS, "volume"], [*COLUMNS, "volume", "open", "high", "low"]])
def test_a_file_may_lack_columns(lacks, tmp_path):
    frame, model = market(3, carry=0.5), tc.Ridge(window=1, features="factors", scaler="rank", label="rank")
    frame.drop(columns=lacks).to_csv(tmp_path / "bars.csv", index=False)
    result = tc.backtest({"data": {"bars": tmp_path / "bars.csv"}, "model": model, "training": QUICK})
    assert len(result.forecasts) == (frame["date"] >= "2015-10-01").sum()
    assert not factors_of(frame.drop(columns=lacks))["turnover_5"].any()


def test_a_mistyped_factor():
    with pytest.raises(tc.TidecastError, match=r"Did you mean factors\.volatility_20"):
        build_dataset(panel_of(market(1, 5)), 1, ["factors.volatilty_20"])


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=40))
def test_ranks_equal_scipy(others):
    values, peers = map(np.array, zip((0, True), (1, True), *others, strict=True))
    table, zeros = values.astype("f4")[:, None], np.zeros(len(values), np.int64)
    rank_in_place(table, zeros, zeros, peers)
    assert table[:, 0] == pytest.approx(percentileofscore(values[peers], values, "mean") / 100 - 0.5, abs=1e-6)


def test_ranks_are_among_members_and_leave_the_news_alone():
    panel = panel_of(pd.concat(bars([10], f"X_{size}", volume=size) for size in (1, 2, 3)))
    panel = replace(panel, members=np.array([[True, False, True]]), extras={"market news": np.full((1, 3), 0.5)})
    found = build_dataset(panel, 1, ["volume", "market news"], ranked=True).features
    assert found.tolist() == [[-0.25, 0.5], [0, 0.5], [0.25, 0.5]]


def test_a_lone_symbol_is_ranked_in_its_own_past():
    found = build_dataset(panel_of(bars([10] * 4, volume=[2, 3, 1, 3])), 1, ["volume"], ranked=True).features
    assert found[:, 0] == pytest.approx([0, 1 / 4, -2 / 6, 2 / 8])


@pytest.mark.parametrize(("kind", "size"), [("rank", 0.25 * 12**0.5), ("z-score", 1)])
def test_labels_by_hand(kind, size):
    frame = pd.concat([bars([10, 10, 10.5], A), bars([10, 10, 10.1], B), bars([10, 11, 12], "600002.SH")])
    found = targets_of(build_dataset(panel_of(frame), 1, ["return_1"]), kind)
    assert found[::3] == pytest.approx([size, -size, NAN], nan_ok=True)  # the last could not be bought


RANKERS = [
    tc.Ridge(window=1, features="daily-factors", scaler="rank", label="z-score", alpha=10),
    tc.Ridge(window=1, features="daily-factors", label="rank", label_horizon=3, alpha=10),
    tc.XGBoost(features="daily-factors", label="rank", trees=40, eta=0.1),
    tc.XGBoost(features="daily-factors", scaler="rank", loss="rank", trees=40, eta=0.1),
    tc.Gru(window=3, features="daily-factors", scaler="rank", loss="rank"),
]


@pytest.mark.parametrize("model", RANKERS, ids=lambda model: model.name)
def test_scores_are_returns_whatever_is_learnt(model):
    panel = panel_of(market(20, carry=0.5), columns=columns_for(model))
    scores, returns = walk_forward(panel, model, QUICK).scores, panel.forward_returns(1)
    paired = ~np.isnan(scores + returns)
    # Over three bars the move carries 1.75 times as far, and a third of that is the score.
    expected = 3 / 1.75 if model.label_horizon else 1
    assert np.polyfit(scores[paired], returns[paired], 1)[0] == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize("model", [*RANKERS, tc.XGBoost(features="factors", scaler="rank", label="z-score", trees=5)])
def test_later_bars_and_symbols_change_no_forecast(model):
    frame = market(6, carry=0.5).sample(frac=0.9, random_state=0).query("symbol != 'X_00' or date > '2015-10-05'")
    whole, part = (
        walk_forward(panel_of(some, columns=columns_for(model)), model, QUICK, reuse=False).scores
        for some in (frame, frame.query("date <= '2015-10-01'"))
    )
    assert np.isfinite(part[-1]).sum() > 2
    np.testing.assert_array_equal(whole[: len(part), 1:], part)


def test_a_longer_label_is_waited_for():
    fitter = fitter_for(panel_of(market(2, 30)), tc.Ridge(window=1, label_horizon=5), tc.Training())
    assert fitter.dataset.days[fitter.training_rows(20)].max() == 13  # sold at the open of bar 19


@pytest.mark.parametrize(
    "model", [tc.XGBoost(scaler="rank", loss="rank", trees=60), tc.Ridge(window=1, label="z-score")]
)
def test_rankers_keep_the_contract(model):
    assert [check for check in tc.check_model(model) if not check.passed] == []


def test_the_rank_loss_by_hand_and_in_the_kernels():
    import torch

    objective = tc.Gru(loss="rank").objective(1)
    objective.forecast = lambda _: torch.tensor([0, np.log(3) * 12**0.5 / 4])  # odds of 1 and of 3
    (losses,) = objective(None, torch.tensor([0.5, 0.25]) * 12**0.5)[1]
    assert losses.tolist() == pytest.approx([np.log(2), -0.75 * np.log(0.75) - 0.25 * np.log(0.25)])
    check_against_torch(tc.GruAttention(loss="rank"), 37)


def test_the_example_runs_on_other_stocks():
    from tidecast.workflows.config_file import load_config

    settings, notes = load_config(Path(__file__).parents[1] / "examples" / "cn_ranking.toml", ())
    assert not notes
    assert {len(sources_of(part)) for _, part in settings.model.parts()} == {180, 12}
    config = {"data": {"bars": market(8, carry=0.5)}, "model": settings.model, "training": QUICK}
    assert tc.backtest(config).summary["rank_ic"] > 0.2
