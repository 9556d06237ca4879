"""The whole job: it never sees ahead, it finds what is there, and it does not find what is not."""

import pandas as pd
import pytest
from helpers import FREE, TargetWeights, random_walk, trade
from hypothesis import given, settings
from hypothesis import strategies as st

from tidecast import Account, Data, GruAttention, Ridge, TopK, Training, backtest, simulate


def assert_same_until(cut, short, long):
    for name in ("forecasts", "orders", "fills", "equity"):
        table = getattr(long, name)
        pd.testing.assert_frame_equal(getattr(short, name), table[table["date"] <= cut], check_exact=True, obj=name)


@pytest.mark.parametrize(
    ("model", "strategy"),
    [(GruAttention(), TopK(k=3, drop=1)), (Ridge(), "threshold"), (Ridge(alpha=1), TargetWeights)],
)
@settings(max_examples=6)
@given(st.integers(130, 329), st.integers(0, 100), st.sampled_from([1, 5]))
def test_cutting_the_data_at_any_date_changes_nothing_before_it(model, strategy, cold_cache, day, seed, horizon):
    frame = simulate(10, 330, seed).bars
    dates = frame["date"].unique()
    # Besides dividends and suspensions: absent rows, a late listing, a delisting, and opens that go missing.
    frame = frame.sample(frac=0.99, random_state=seed).query(
        "(symbol != 'SIM001.SH' or date > @dates[200]) and (symbol != 'SIM002.SH' or date < @dates[250])"
    )
    frame.loc[(frame["symbol"] == "SIM003.SH") & (frame["date"] > dates[180]), "open"] = None

    def run(bars):
        cold_cache()
        training = Training(test_start="2015-07-01", refit="quarterly", horizon=horizon, seeds=2, epochs=3)
        return backtest({"data": Data(bars=bars), "model": model, "training": training, "strategy": strategy})

    whole = run(frame)
    assert len(whole.fills) > 10
    assert_same_until(dates[day], run(frame[frame["date"] <= dates[day]]), whole)


def test_days_1_to_60_and_then_1_to_80():
    frame = random_walk(0, days=80)
    config = {"model": Ridge(window=3, alpha=1), "training": {"test_start": "2015-02-02", "refit": "monthly"}}
    short, long = (backtest({"data": {"bars": frame[:days]}, **config}) for days in (60, 80))
    assert len(short.fills) > 2
    assert_same_until(frame["date"][59], short, long)


@pytest.mark.parametrize("model", ["gru-attention", "ridge"])
def test_the_planted_signal_is_found(model):
    result = backtest({"data": {"bars": "sample:simulated"}, "model": model, "strategy": TopK(drop=1)})
    assert result.summary["rank_ic"] > 0.05
    assert result.verdict == "profitable"
    assert result.summary["simulated"]
    assert "simulated" in repr(result)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_model_learns_from_one_symbol(seed):
    frame = random_walk(seed, days=1500, carry=0.3)
    assert backtest({"data": {"bars": frame}}).summary["rank_ic"] > 0.15


@pytest.mark.parametrize(("model", "symbols"), [("gru-attention", 1), ("ridge", 1), ("ridge", 8)])
def test_random_walks_are_profitable_at_most_one_time_in_twenty(model, symbols):
    def verdict(seed):
        bars = random_walk(seed, days=1000) if symbols == 1 else simulate(symbols, 800, seed, signal=0).bars
        strategy = "threshold" if symbols == 1 else TopK(k=2, drop=1)
        # Free of costs, which would hide a false alarm.
        config = {"data": {"bars": bars}, "model": model, "strategy": strategy, "account": Account(**FREE)}
        return backtest({**config, "training": {"seeds": 1}}).verdict

    verdicts = [verdict(seed) for seed in range(60)]
    assert "too-little-data" not in verdicts
    assert verdicts.count("profitable") <= 3


def test_naive_is_no_skill_and_no_error():
    summary = backtest({"data": {"bars": "sample:nasdaq"}, "model": "naive"}).summary
    expected = {"verdict": "no-skill", "rmse_ratio": 1, "rank_ic": None, "sharpe": None, "final_equity": 1e6}
    assert {key: summary[key] for key in expected} == expected


def test_real_moutai(real_data):
    path = real_data / "prices" / "600519.SH.csv"
    result = backtest({"data": {"bars": path}, "training": {"test_start": "2015-01-01"}})
    bars = pd.read_csv(path, parse_dates=["date"])
    fills = result.fills.merge(bars, on="date")
    assert len(fills)
    assert ((fills["price"] == fills["open"]) & (fills["suspended"] == 0)).all()
    adjusted = (bars["close"] * bars["adj_factor"])[bars["date"] >= "2015-01-01"]
    assert result.summary["benchmark"]["total_return"] == pytest.approx(adjusted.iloc[-1] / adjusted.iloc[0] - 1)


def test_real_universe_under_top_k(real_data):
    path = real_data / "universe" / "cn_liquid200_2010_2020.parquet"
    training = Training(test_start="2019-01-01", seeds=1, epochs=2)
    result = backtest({"data": {"bars": path}, "training": training, "strategy": TopK(k=30, drop=3)})
    fills = result.fills.merge(pd.read_parquet(path).astype({"date": "datetime64[s]"}), on=["date", "symbol"])
    bought = fills[fills["side"] == "buy"]
    assert len(bought) > 1000
    assert bought.query("quantity % 100 != 0 or price >= pre_close * 1.1 or volume == 0").empty
    assert abs(result.summary["rank_ic"]) < 0.1  # more would mean a leak


def test_real_scores_earn_what_qlib_says_they_do(real_data):
    config = {
        "data": {"bars": real_data / "universe" / "cn_liquid200_2010_2020.parquet", "end": "2020-07-31"},
        "model": {"name": "scores", "path": real_data / "scores" / "qlib_lightgbm_cn_liquid200.parquet"},
        "strategy": TopK(k=30, drop=3),
        "account": Account(cash=1e7, commission=0.0003),
    }
    summary = backtest(config).summary
    assert summary["rank_ic"] == pytest.approx(0.059, abs=0.001)
    assert summary["excess_return"] == pytest.approx(0.147, abs=0.03)


def test_real_stale_opens_do_not_flatter_buying_after_an_up_day(real_data):
    bars = pd.read_csv(real_data / "prices" / "RUT.csv", parse_dates=["date"]).query("'1990-03' < date < '2000'")
    scores = bars[["date"]].assign(score=bars["close"].pct_change())
    fills = trade({"RUT": bars}, scores, "threshold").fills.merge(bars, on="date")
    assert (fills["price"] == fills["close"]).mean() > 0.99
