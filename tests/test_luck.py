"""The tests behind the verdict, against other implementations and on noise."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.api as sm
from arch.bootstrap import CircularBlockBootstrap
from helpers import NAN, random_walk, trade
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tidecast import TidecastError, backtest
from tidecast.analysis.accuracy import assess, centred_ranks
from tidecast.analysis.evidence import against_no_change, direction_terms
from tidecast.analysis.significance import bootstrap_interval, p_above
from tidecast.analysis.trials import Trials, beats, deflated_sharpe, luckiest


def by_statsmodels(terms, lags):
    fit = sm.OLS(terms, np.ones(len(terms))).fit(cov_type="HAC", cov_kwds={"maxlags": lags})
    return scipy.stats.t.sf(fit.tvalues[0], len(terms) / (lags + 1))


@given(arrays(float, array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([NAN, -1, 0, 0.5, 2])))
def test_ranks_equal_pandas(rows):
    ranks = pd.DataFrame(rows).rank(axis=1)
    assert np.array_equal(centred_ranks(rows), ranks.sub(ranks.mean(axis=1), axis=0).fillna(0))


@pytest.mark.parametrize(("horizon", "lags"), [(1, 5), (5, 17)])
def test_diebold_mariano_and_the_ic_test_equal_statsmodels(horizon, lags):
    signal, noise = np.random.default_rng(0).normal(size=(2, 500, 8))
    forecasts, outcomes = 0.05 * signal, 0.04 * signal + noise
    saved = (outcomes**2).mean(axis=1) - ((forecasts - outcomes) ** 2).mean(axis=1)
    assert against_no_change(forecasts, outcomes, horizon) == pytest.approx(by_statsmodels(saved, lags))
    ics = pd.DataFrame(forecasts).rank(axis=1).corrwith(pd.DataFrame(outcomes).rank(axis=1), axis=1).to_numpy()
    assert assess(forecasts, outcomes, horizon).skill_p == pytest.approx(by_statsmodels(ics, lags))


def test_on_independent_days_the_direction_test_agrees_with_pesaran_and_timmermanns():
    signal, noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    forecasts, outcomes = signal + 0.5, 0.03 * signal + noise + 0.3
    # Their statistic is, in the limit, the root of Pearson's for the table of calls against moves.
    counts = pd.crosstab(forecasts[:, 0] > 0, outcomes[:, 0] > 0)
    expected = np.sqrt(scipy.stats.chi2_contingency(counts, correction=False).statistic)
    assert expected > 2
    assert scipy.stats.norm.isf(p_above(direction_terms(forecasts, outcomes))) == pytest.approx(expected, abs=0.15)
    assert p_above(direction_terms(np.ones_like(outcomes), outcomes)) is None


def test_the_bootstrap_agrees_with_arch():
    terms = np.convolve(np.random.default_rng(0).lognormal(size=1000), np.ones(4))[:1000]
    low, high = CircularBlockBootstrap(10, terms, seed=1).conf_int(np.mean, 4000, method="percentile")[:, 0]
    assert bootstrap_interval(terms) == pytest.approx((terms.mean(), low, high), abs=0.04 * (high - low))


@pytest.mark.parametrize(("variants", "expected"), [(100, 0.9004), (46, 0.9505)])
def test_the_deflated_sharpe_ratio_of_bailey_and_lopez_de_prados_example(variants, expected):
    hurdle = np.sqrt(0.5 / 250) * luckiest(variants)
    assert beats(hurdle, 2.5 / np.sqrt(250), 1250, skew=-3, kurtosis=10) == pytest.approx(expected, abs=5e-5)


def test_the_deflated_sharpe_ratio_of_returns_counts_repeated_days_once():
    returns = np.tile([0.02, -0.01, 0.005, -0.011], 100)
    moments = scipy.stats.skew(returns), scipy.stats.kurtosis(returns, fisher=False)
    expected = beats(0.5 / np.sqrt(250) * luckiest(10), returns.mean() / returns.std(ddof=1), 400, *moments)
    assert deflated_sharpe(returns, Trials(10, 0.5), 250) == pytest.approx(expected)
    assert deflated_sharpe(np.sort(returns), Trials(10, 0.5), 250) < expected - 0.05


def test_on_noise_with_overlapping_labels_no_test_fires_one_time_in_ten():
    random, alarms = np.random.default_rng(0), []
    for _ in range(300):
        # Four symbols that mostly move as one, and a slow contrarian signal.
        price = pd.DataFrame(np.cumsum(random.normal(size=(750, 1)) + 0.3 * random.normal(size=(750, 4)), axis=0))
        forecasts, outcomes = -0.001 * price.diff(120).to_numpy(), price.diff(5).shift(-6).to_numpy()
        tries = random.standard_t(5, (20, 750))
        alarms.append(
            [
                p_above(direction_terms(forecasts, outcomes), 5) < 0.05,
                against_no_change(forecasts, outcomes, 5) < 0.05,
                bootstrap_interval(outcomes[:-6, 0], 5).low > 0,
                deflated_sharpe(tries[tries.mean(axis=1).argmax()], Trials(20), 250) > 0.95,
            ]
        )
    assert (np.mean(alarms, axis=0) < [0.075, 0.1, 0.06, 0.05]).all()


def carried(threshold=0.0, seed=0):
    frame = random_walk(seed, carry=0.17)
    scores = frame[["date", "symbol"]].assign(score=frame["close"] / frame["open"] - 1)
    return trade(frame, scores, {"name": "threshold", "threshold": threshold}, cash=1e7)


def test_a_modest_profit_is_no_longer_one_as_the_best_of_many():
    result = carried()
    chosen = result.among(Trials(10_000, 0.0))
    assert (result.verdict, chosen.verdict) == ("profitable", "skill-but-no-profit")
    assert "among 10,000 variants" in chosen.summary["verdict_sentence"]
    assert result.among(Trials(50, 1.0)).summary["deflated_sharpe"] < result.summary["deflated_sharpe"]


def test_a_stated_count_raises_the_records_and_travels_with_the_run(tmp_path, cold_cache):
    stated = backtest(carried().config, tmp_path / "run", ["report.trials=10000"])
    assert (stated.verdict, stated.summary["trials"]["variants"]) == ("skill-but-no-profit", 10_000)
    assert backtest(carried(0.01).config, None, ["report.trials=1"]).summary["trials"]["variants"] == 2
    cold_cache()
    assert backtest(tmp_path / "run/config.toml").verdict == "skill-but-no-profit"
    with pytest.raises(TidecastError, match=r"report\.trials cannot be '0'"):
        backtest(stated.config, None, ["report.trials=0"])


def test_variants_on_the_same_bars_are_counted_once_each_and_a_rerun_keeps_its_figures(cold_cache):
    folder = cold_cache()
    first, second, third = (carried(threshold).summary for threshold in (0, 0.01, 1))
    assert first["trials"] == {"variants": 1, "spread": None}
    spread = pytest.approx(abs(first["sharpe"] - second["sharpe"]) / np.sqrt(2))
    assert (second["trials"], third["trials"]) == ({"variants": 2, "spread": spread}, {"variants": 3, "spread": spread})
    assert (carried(0).summary, carried(0.01).summary) == (first, second)
    assert carried(0.02).summary["trials"]["variants"] == 4

    next(folder.rglob("*.json")).write_text("{")
    assert carried(0.03).summary["trials"]["variants"] == 4
    assert carried(seed=1).summary["trials"]["variants"] == 1
