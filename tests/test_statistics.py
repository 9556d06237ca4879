import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from helpers import NAN, A, B, bars, doing, panel_of, random_walk, trade
from hypothesis import given
from hypothesis import strategies as st

from tidecast import TidecastError, backtest, simulate
from tidecast.analysis.accuracy import assess
from tidecast.analysis.performance import benchmark_growth, measure
from tidecast.analysis.significance import alpha_terms, mean_interval, standard_error
from tidecast.analysis.tables import money_figures


def test_sharpe():
    assert measure(np.cumprod([1, 1.01, 0.99, 1.02, 1]), 252).sharpe == pytest.approx(6.148, abs=5e-4)
    assert measure(np.full(5, 100.0), 252).sharpe is None


def test_a_run_prints_the_factor_beside_its_sharpe():
    close = 100 * np.cumprod([1, 1.01, 0.99, 1.02, 1])
    result = trade(bars(close, "AAPL", open=[100, 100.000001, 101, 99, 102]), {"AAPL": [1]}, market="plain", cash=1e9)
    assert result.summary["sharpe"] == pytest.approx(6.148, abs=5e-4)
    assert ("Sharpe (252 bars a year)", "6.15", "6.15") in money_figures(result.evaluation).rows


def test_annual_return():
    assert measure(np.linspace(100, 110, 127), 252).annual_return == pytest.approx(0.21)


def test_a_loss_on_the_first_day_counts():
    found = measure(np.array([100.0, 90, 91, 92]), 252)
    assert (found.total_return, found.max_drawdown) == pytest.approx((-0.08, 0.10))
    assert found.sharpe < 0


def test_a_forecast_of_the_last_close_is_no_better_than_no_change():
    closes, forecasts = np.array([[100.0], [102], [101], [104]]), np.array([[100.0], [102], [101]])
    found = assess(forecasts - closes[:-1], np.diff(closes, axis=0), 1)
    assert (round(found.rmse, 3), found.rmse_ratio, found.rank_ic) == (2.160, 1, None)


def test_hit_rate_stands_beside_the_majority():
    found = assess(np.array([[1.0, 1, -1, -1, 1, NAN]]).T, np.array([[2.0, 3, 1, -1, 0, 5]]).T, 1)
    assert (found.hit_rate, found.majority_rate, found.bars) == (0.75, 0.75, 5)


@given(st.integers(0, 1000), st.sampled_from([1, 8, 20]))
def test_rank_ic_equals_scipy(seed, symbols):
    random = np.random.default_rng(seed)
    forecasts, outcomes = random.normal(size=(2, 30, symbols)).round(1)
    forecasts[random.random(forecasts.shape) < 0.1] = NAN
    days = zip(forecasts, outcomes, strict=True) if symbols > 1 else [(forecasts[:, 0], outcomes[:, 0])]
    expected = np.mean([scipy.stats.spearmanr(*day, nan_policy="omit").statistic for day in days])
    assert assess(forecasts, outcomes, 1).rank_ic == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(0, 12))
def test_standard_error_equals_statsmodels(seed, lags):
    terms = np.convolve(np.random.default_rng(seed).normal(size=200), np.ones(3))
    fit = sm.OLS(terms, np.ones(len(terms))).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    assert standard_error(terms, lags) == pytest.approx(fit.bse[0])


def test_alpha_equals_statsmodels():
    random = np.random.default_rng(0)
    market = random.normal(0.001, 0.01, 500)
    returns = 0.0003 + 0.6 * market + random.normal(0, 0.004, 500)
    fit = sm.OLS(returns, sm.add_constant(market)).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    margin = scipy.stats.t.ppf(0.975, 500 / 6) * fit.bse[0]
    assert mean_interval(alpha_terms(returns, market)) == pytest.approx(fit.params[0] + np.array([0, -margin, margin]))


def test_the_benchmark_is_the_listed_universe_with_dividends():
    a = bars([10, 11, 5.5, 5.5, 6.6], A, adj_factor=[1, 1, 2, 2, 2], volume=[1, 1, 1, 0, 1])
    panel = panel_of(pd.concat([a, bars([20, 22, 19.8], B, "2024-01-09")]))
    assert benchmark_growth(panel) == pytest.approx(np.cumprod([1, 1.1, 1.05, 0.95, 1.2]))


def test_a_benchmark_of_ones_own_must_cover_the_run():
    config = {"model": "naive", "training": {"test_start": "2024-01-09"}}
    index = bars([100, 200, 220], "SPX")
    summary = backtest({"data": {"bars": bars([10] * 3), "benchmark": index}, **config}).summary
    assert (summary["benchmark"]["name"], summary["excess_return"]) == ("SPX", pytest.approx(-0.1 * 244))
    with pytest.raises(TidecastError, match=r"data\.benchmark runs from"):
        backtest({"data": {"bars": bars([10] * 30), "benchmark": index}, **config})


def test_holding_a_stock_that_beat_the_index_is_not_the_forecasts_profit():
    frame = random_walk(0)
    frame[["open", "close"]] *= 1.004 ** frame.index.to_numpy()[:, None]
    scores = frame[["date"]].assign(score=frame["open"].shift(-2) / frame["open"].shift(-1))  # skilled, always long
    data = {"bars": frame, "benchmark": random_walk(1, symbol="SPX")}
    result = backtest({"data": data, "model": {"name": "scores", "path": scores}})
    assert (len(result.fills), result.verdict) == (1, "skill-but-no-profit")
    assert "saw the future" in result.summary["notes"][0]


def test_one_wild_day_in_cash_does_not_turn_exposure_into_alpha():
    market = np.random.default_rng(0).normal(0.002, 0.02, 4000)
    returns = market.copy()
    market[100:102], returns[100:102] = [9, -0.9], 0
    assert mean_interval(alpha_terms(returns, market)).low < 0


def test_refused_orders_and_suspect_jumps_are_pointed_out():
    notes = " ".join(trade(bars([1500, 1500, 700]), {A: [1, 1]}).summary["notes"])
    assert "2 of 2 orders were refused" in notes
    assert "jumps on 2024-01-10" in notes


def test_turnover_counts_a_round_trip_once():
    assert trade(bars([10] * 5, "AAPL"), {"AAPL": [1, 0]}).summary["turnover"] == 252 / 4


def test_the_four_verdicts():
    frame = random_walk(0)
    foresight = (frame["open"].shift(-2) / frame["open"].shift(-1) - 1).tolist()

    def verdict(scores, **account):
        return trade(frame, {"WALK_1": scores}, "threshold", **account).verdict

    assert verdict(foresight) == "profitable"
    assert verdict(foresight, commission=0.03) == "skill-but-no-profit"
    assert verdict(np.negative(foresight)) == "no-skill"
    assert verdict([0.01] * 700) == "no-skill"
    assert verdict(foresight[:50]) == "too-little-data"


def test_sitting_out_a_bear_market_is_not_profit():
    frame = random_walk(0)
    frame[["open", "close"]] *= 0.997 ** frame.index.to_numpy()[:, None]
    foresight = frame["open"].shift(-2) / frame["open"].shift(-1) - 1
    # Skilled, and nearly always in cash: it trades once, on the best day.
    result = trade(frame, {"WALK_1": foresight}, {"name": "threshold", "threshold": foresight.nlargest(2).iloc[1]})
    assert result.summary["total_return"] > 0
    assert result.summary["information_ratio"] > 2
    assert result.verdict == "skill-but-no-profit"


@pytest.mark.parametrize("horizon", [1, 10])
@pytest.mark.parametrize("signal", ["noise", "buy low", "reversal", "momentum"])
def test_on_random_walks_no_signal_passes_as_skill_more_than_one_time_in_twenty(signal, horizon):
    random, passes = np.random.default_rng(0), 0
    for _ in range(600):
        price = pd.Series(np.cumsum(0.02 + random.standard_t(4, 750)))
        signals = {
            "noise": random.normal(size=750),
            "buy low": -price,
            "reversal": -price.diff(60),
            "momentum": price.diff(60),
        }
        outcome = price.diff(horizon).shift(-1 - horizon)
        passes += assess(np.array(signals[signal])[:, None], outcome.to_numpy()[:, None], horizon).skill.low > 0
    assert passes <= 30


def test_a_forecast_gets_no_credit_for_a_strategy_that_never_read_it():
    frame = simulate(1, 400).bars
    ahead = frame["open"].pct_change().shift(-2).fillna(0).to_numpy()

    def verdict(signal):
        strategy = doing(lambda self: self.order_target_percent(target=0.9 * (signal(self) > 0)))
        return trade(frame, frame.assign(score=ahead), strategy, "plain").evaluation.verdict

    assert verdict(lambda self: self.data.forecast[0])[0] == "profitable"
    word, sentence = verdict(lambda self: ahead[len(self) - 1])
    assert (word, sentence.split(", but ")[1][:26]) == ("skill-but-no-profit", "the strategy never read it")
