"""Where the return went, and where the strategy breaks even."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import FREE, NAN, A, TargetWeights, bars, both_loops, doing, random_walk, table, trade
from hypothesis import given, settings
from hypothesis import strategies as st

from tidecast import TopK, backtest, simulate
from tidecast.analysis import breakdown
from tidecast.analysis.tables import waterfall_rows
from tidecast.workflows import frictions

START, GAP, LIMITS, NET = "Frictionless return", "Opening gap", "Limits and suspensions", "Net return"


def steps(result):
    """Those that are not zero."""
    return {step: value for step, value in result.explanation["waterfall"].items() if abs(value) > 1e-7}


def about(expected):
    return pytest.approx(expected, abs=1e-7)


@both_loops
def test_the_opening_gap_is_what_a_fill_at_the_signals_close_would_have_had(loop):
    # 500 shares, decided at 10, bought at 10.4 and worth 10.6.
    result = trade(bars([10, 10.6], "AAPL", open=[10, 10.4]), {"AAPL": [0.5]}, loop)
    assert steps(result) == about({START: 0.03, GAP: -0.02, NET: 0.01})


@both_loops
def test_each_cost_is_its_own_step(loop):
    # 500 shares in and out on 2024's rules: 5 at least for commission, 0.001% to transfer and 0.05% stamp duty.
    result = trade(bars([10] * 3), {A: [0.5, 0]}, loop, commission=0.0003, min_commission=5, slippage=0.001)
    expected = {"Commission": -10e-4, "Taxes": -2.6e-4, "Slippage": -10e-4, NET: -22.6e-4}
    assert steps(result) == pytest.approx(expected, rel=2e-3)


def test_the_minimum_commission_of_an_order_in_parts_is_no_tax():
    frame = bars([10] * 5, "X", volume=1000)
    result = trade(frame, {"X": [0.3]}, market="plain", commission=0.00333, min_commission=5, volume_share=0.1)
    assert len(result.fills) == 3
    assert steps(result) == about({"Commission": -9.99e-4, NET: -9.99e-4})


@both_loops
def test_a_sale_held_up_at_the_limit_loses_the_whole_fall(loop):
    # 500 shares, to be sold at 10, are locked at 9 and 8.1 and go at 8.3.
    untaxed = {"rules": {"transfer_fee": 0, "stamp_duty": 0}}
    result = trade(bars([10, 10, 9, 8.1, 8.3]), {A: [0.5, 0]}, loop, sections=untaxed)
    assert result.fills["price"].tolist() == [10, 8.3]
    assert steps(result) == about({LIMITS: -0.085, NET: -0.085})


def test_a_sale_that_is_withdrawn_counts_until_then():
    # The new target at 8.1 is what is held, so the fall to 7.5 is the strategy's own.
    untaxed = {"rules": {"transfer_fee": 0}}
    result = trade(bars([10, 10, 9, 8.1, 7.5]), {A: [0.5, 0, NAN, 4050 / 9050]}, sections=untaxed)
    assert steps(result) == about({START: -300 / 9050, LIMITS: -0.125 + 300 / 9050, NET: -0.125})


def test_a_purchase_refused_at_the_limit_misses_that_bars_rise():
    result = trade(bars([10, 11, 12, 13]), {A: [0.5, 0]})
    assert steps(result) == about({START: 0.05, LIMITS: -0.05})


def test_a_sale_held_up_by_a_suspension_loses_the_fall():
    frame = bars([10, 10, 10, 9.5], volume=[1e6, 1e6, 0, 1e6])
    result = trade(frame, {A: [0.5, 0]}, sections={"rules": {"transfer_fee": 0, "stamp_duty": 0}})
    assert steps(result) == about({LIMITS: -0.025, NET: -0.025})


def test_whole_lots_leave_cash_idle():
    # 190 shares are wanted and 100 had.
    result = trade(bars([10, 10, 10.5]), {A: [0.19]}, sections={"rules": {"transfer_fee": 0}})
    assert steps(result) == about({START: 0.0095, "Whole lots": -0.0045, NET: 0.005})


def test_an_ex_date_is_no_gap():
    frame = bars([20, 10, 10.5], "AAPL", adj_factor=[1, 2, 2])
    assert steps(trade(frame, {"AAPL": [0.5]})) == about({START: 0.025, NET: 0.025})


def test_borrow_fees_are_a_step_and_a_ruined_account_has_no_waterfall():
    short = {"market": "plain", "shorting": True, "borrow_fee": 0.365}
    assert steps(trade(bars([10] * 3, "X"), {"X": [-0.5]}, **short)) == about({"Borrow fees": -5e-4, NET: -5e-4})
    ruined = trade(bars([10, 10, 50, 50], "X"), {"X": [-1]}, **short)
    assert ruined.explanation["waterfall"] is None
    assert "Where the return went" not in ruined.report()


def test_tax_withheld_from_a_dividend_is_a_tax():
    actions = table("date symbol cash", ("2024-01-10", "AAPL", 1.0))
    sections = {"rules": {"dividend_tax": 0.3}}
    result = trade(bars([10, 10, 9], "AAPL"), {"AAPL": [0.5]}, data={"actions": actions}, sections=sections)
    assert steps(result) == about({"Taxes": -0.015, NET: -0.015})


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([2e4, 1e9]), st.sampled_from([60, 300]))
def test_the_steps_add_up_to_the_net_return_and_do_so_as_printed(seed, cash, days):
    frame = simulate(6, days, seed).bars
    scores = frame[["date", "symbol"]].assign(score=np.random.default_rng(seed).normal(size=len(frame)))
    result = trade(frame, scores, TopK(k=2), cash=cash, commission=0.0003, min_commission=5, slippage=0.001)
    for name, key in (("waterfall", "total_return"), ("annual_waterfall", "annual_return"))[: 1 + (days > 250)]:
        *parts, net = result.explanation[name].values()
        assert (sum(parts), net) == (pytest.approx(net, abs=1e-12), result.summary[key])
    *parts, net = (int(shown[:-1].replace(".", "")) for _, shown in waterfall_rows(result.evaluation.waterfall))
    assert sum(parts) == net


def test_the_levels_agree_with_runs_that_really_had_no_frictions():
    frame = random_walk(3, 400, carry=0.2)
    scores = frame[["date", "symbol"]].assign(score=frame["close"] / frame["open"] - 1)
    costly = trade(frame, scores, "threshold", cash=1e7, commission=0.001, slippage=0.001).explanation["waterfall"]
    free = trade(frame, scores, "threshold", cash=1e7).summary["total_return"]
    at_the_close = (1 + (scores["score"].shift() > 0) * frame["close"].pct_change()).prod() - 1
    assert costly[NET] - costly["Commission"] - costly["Slippage"] == pytest.approx(free, rel=0.01)
    assert costly[START] == pytest.approx(at_the_close, rel=0.01)


def test_the_summary_runs_no_engine_and_a_users_strategy_is_never_run_twice(monkeypatch, tmp_path):
    reruns, calls, run_strategy = [], [], frictions.run_strategy
    monkeypatch.setattr(frictions, "run_strategy", lambda *given: reruns.append(1) or run_strategy(*given))
    result = trade(bars([10] * 4), {A: [1]})
    assert (result.summary["verdict"], reruns) == ("too-little-data", [])
    saved = json.loads((result.save(tmp_path / "run") / "explanation.json").read_text())
    assert (saved, reruns) == (result.explanation, [1])

    for strategy in (lambda forecasts, holdings, state: calls.append(1), doing(lambda self: calls.append(1))):
        result = trade(bars([10] * 4), {A: [1]}, strategy)
        calls.clear()
        assert "not run again" in result.report()
        assert (calls, reruns) == ([], [1])


def test_an_evaluation_needs_no_frictions():
    result = trade(bars([10] * 4), {A: [1]}, TargetWeights)
    assert 'id="waterfall"' not in replace(result, evaluation=replace(result.evaluation, frictions=None)).report()


def test_trading_at_the_break_even_costs_breaks_even():
    frame = random_walk(0, carry=0.3)
    scores = frame[["date", "symbol"]].assign(score=frame["close"] / frame["open"] - 1)

    def run(slippage):
        return trade(frame, scores, "threshold", cash=1e7, slippage=slippage)

    even = run(0.0005).evaluation.break_even
    assert even.cost_paid == pytest.approx(0.0005, rel=1e-3)
    assert run(0).summary["annual_return"] > 0.3
    assert run(even.cost).summary["annual_return"] == pytest.approx(0, abs=0.003)
    assert run(even.cost_for_alpha).summary["alpha"]["estimate"] == pytest.approx(0, abs=0.003)


def planted(correlation, symbols, days, **account):
    """Scores with that correlation to their outcomes."""
    noise, moves = np.random.default_rng(1).normal(size=(2, days, symbols))
    opens = 100 * np.cumprod(1 + 0.01 * moves, axis=0)
    index = pd.MultiIndex.from_product([pd.bdate_range("2010-01-04", periods=days), map("S{}".format, range(symbols))])
    frame = index.to_frame(index=False, name=["date", "symbol"])
    scores = frame.assign(score=(correlation * np.roll(moves, -2, 0) + np.sqrt(1 - correlation**2) * noise).ravel())
    data = {"bars": frame.assign(open=opens.ravel(), close=opens.ravel()), "market": "plain"}
    strategy = TopK(k=symbols // 4) if symbols > 1 else "threshold"
    sections = {"model": {"name": "scores", "path": scores}, "strategy": strategy, "account": FREE | account}
    return backtest({"data": data, **sections}).evaluation


@pytest.mark.parametrize(("symbols", "days"), [(20, 1000), (1, 6000)])
def test_a_forecast_of_the_break_even_accuracy_earns_its_costs(symbols, days):
    useless = planted(0, symbols, days, slippage=0.0015)
    even = useless.break_even
    enough = planted(2 * np.sin(np.pi * even.rank_ic / 6), symbols, days, slippage=0.0015)
    assert abs(enough.alpha.estimate) < 0.2 * abs(useless.alpha.estimate)
    assert enough.accuracy.hit_rate == pytest.approx(even.hit_rate, abs=0.015)


def test_quantiles_years_and_horizons_equal_pandas():
    run = planted(0.3, 20, 400)
    scores, outcomes = pd.DataFrame(run.scores[:-2], run.panel.dates[:-2]), pd.DataFrame(run.outcomes[:-2])
    outcomes.index = scores.index
    tenths = scores.apply(lambda day: pd.qcut(day, 10, labels=False), axis=1)
    expected = outcomes.sub(outcomes.mean(axis=1), axis=0).stack().groupby(tenths.stack()).mean()
    assert [mean.estimate for mean in breakdown.by_quantile(run)] == pytest.approx(expected.tolist())

    daily = scores.rank(axis=1).corrwith(outcomes.rank(axis=1), axis=1)
    by_year = {year: ic for year, (ic, _) in breakdown.ic_by_year(run).items()}
    assert by_year == pytest.approx(daily.groupby(daily.index.year.astype(str)).mean().to_dict())
    opens = pd.DataFrame(run.panel.open)
    week = pd.DataFrame(run.scores).rank(axis=1).corrwith((opens.shift(-6) / opens.shift(-1)).rank(axis=1), axis=1)
    assert breakdown.ic_by_horizon(run)["5"][0] == pytest.approx(week.mean())


def test_monthly_returns_and_unfilled_orders():
    run = trade(bars([10, 10, 11, 12.1, 12.1], "X", "2023-12-27"), {"X": [1]}, market="plain").evaluation
    months = breakdown.monthly_returns(run)
    assert months.loc[2023].tolist() == pytest.approx([*[NAN] * 11, 0.1, 0.1], nan_ok=True)
    assert months.loc[2024].tolist() == pytest.approx([0.1, *[NAN] * 11, 0.1], nan_ok=True)
    refused = breakdown.unfilled(trade(bars([1500] * 3), {A: [1, 1]}).evaluation)
    assert refused.to_numpy().tolist() == [["only whole lots trade", "refused", 2]]
