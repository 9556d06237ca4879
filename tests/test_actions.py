"""Dividends, new shares, their tax, and delistings."""

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import FILL, NAN, A, B, bars, both_loops, candles, doing, panel_of, rows, script, table, trade

from tidecast import TidecastError, Weights


def action(day="2024-01-10", symbol=A, **amounts):
    return pd.DataFrame([{"ex_date": day, "symbol": symbol, **amounts}])


def test_a_dividend_and_bonus_shares_move_no_equity_and_fire_no_stop():
    frame, settings = bars([20.01, 20, 9.5, 9.5]), {"data": {"actions": action(cash=1, bonus=1)}, "cash": 20_010.2}
    built_in = trade(frame, {A: [1]}, Weights(stop_loss=0.05, trailing_stop=0.05), **settings)
    steps = lambda self: self.buy(size=1000), lambda self: self.close(exectype=bt.Order.Stop, price=19)
    for result in (built_in, script(frame, *steps, **settings)):
        assert rows(result.events, "event shares cash") == [("distribution", 1000, 1000)]
        assert rows(result.equity[1:], "cash equity") == [(10, 20_010), (1010, 20_010), (1010, 20_010)]
        assert len(result.fills) == 1


def test_a_resting_stop_follows_the_ex_date():
    frame = candles(20.01, 20, 10, (9.8, 9.8, 9.3, 9.4))
    steps = lambda self: self.buy(size=100), lambda self: self.close(exectype=bt.Order.Stop, price=19)
    assert rows(script(frame, *steps, data={"actions": action(split=2)}).fills, FILL)[1] == ("sell", 200, 9.5)


def test_the_reference_price_and_limits_of_an_ex_date():
    panel = panel_of(bars([20, 20, 15]), actions=action(cash=0.5, transfer=0.3))
    assert [panel.reference[2, 0], *(limit[2, 0] for limit in panel.limits)] == pytest.approx(
        [15, 13.5, 16.5], abs=1e-4
    )
    assert panel.factor[2, 0] == pytest.approx(4 / 3)
    real = panel_of(bars([17.89, 15.9], start="2016-06-22"), actions=action("2016-06-23", cash=0.515, transfer=0.1))
    assert real.reference[1, 0] == 15.80


@both_loops
@pytest.mark.parametrize(
    ("year", "sold", "kind", "withheld", "on_sale"),
    [
        (2024, "2024-02-09", "transfer", 0, 100),
        (2024, "2024-02-12", "transfer", 0, 50),
        (2024, "2025-01-09", "transfer", 0, 50),
        (2024, "2025-01-10", "transfer", 0, 0),
        (2024, "2024-01-12", "bonus", 0, 160),  # 0.3 of a share at par is income too
        (2013, "2013-01-14", "transfer", 25, 75),
        (2007, "2007-01-12", "transfer", 50, 0),
    ],
)
def test_dividend_tax_hangs_on_the_holding_period(loop, year, sold, kind, withheld, on_sale):
    days = len(pd.bdate_range(f"{year}-01-08", sold))
    frame = bars([20, 20] + [15] * (days - 2), start=f"{year}-01-08")
    data = {"actions": action(f"{year}-01-10", cash=0.5, **{kind: 0.3})}
    result = trade(frame, {A: [0.2] + [NAN] * (days - 3) + [0]}, loop, cash=1e5, data=data)
    assert rows(result.events, "shares cash tax") == [(300, 500 - withheld, withheld)]
    assert rows(result.fills, "quantity dividend_tax") == [(1000, 0), (1300, on_sale)]
    assert result.summary["final_equity"] == pytest.approx(1e5 - withheld - result.fills["fees"].sum())


def test_the_oldest_shares_are_sold_first():
    steps = [None] * 40
    steps[0] = steps[30] = lambda self: self.buy(size=200)
    steps[34], steps[35] = lambda self: self.sell(size=300), lambda self: self.close()
    frame = bars([10] * 33 + [9] * 7)
    result = script(frame, *steps, data={"actions": action(frame["date"][33], cash=1)})
    assert result.fills["dividend_tax"].tolist() == [0, 0, 200 * 0.1 + 100 * 0.2, 100 * 0.2]


@both_loops
def test_a_dividend_counts_from_its_ex_date_and_is_cash_from_its_pay_date(loop):
    data, rules = {"actions": action(symbol="KO", dividend=1, pay_date="2024-01-12")}, {"rules": {"dividend_tax": 0.3}}
    result = trade(bars([10, 10, 9, 9, 9], "KO"), {"KO": [1]}, loop, data=data, sections=rules)
    assert rows(result.equity[2:], "cash equity") == [(0, 9700), (0, 9700), (700, 9700)]


@both_loops
@pytest.mark.parametrize(("split", "price", "shares", "cash"), [("4:1", 2.5, 420, 0), (0.1, 100, 10, 50)])
def test_a_split_pays_fractions_in_cash(loop, split, price, shares, cash):
    data = {"actions": action(symbol="KO", split=split)}
    result = trade(bars([10, 10, price, price], "KO"), {"KO": [0.105, NAN, 0]}, loop, data=data)
    assert (result.fills["quantity"].tolist(), result.events["cash"].tolist()) == ([105, shares], [cash])


def test_actions_during_a_suspension_fall_on_the_next_trade():
    frame = bars([20, 20, 20, 20, 9], volume=[1e6, 1e6, 0, 0, 1e6])
    actions = pd.concat([action(transfer=1), action("2024-01-11", cash=1)])
    result = trade(frame, {A: [0.2]}, data={"actions": actions})
    assert rows(result.events, "shares cash") == [(100, 200)]
    assert result.equity["equity"][1:].nunique() == 1


def test_an_ex_date_that_the_table_lacks_is_reinvested():
    frame = bars([20, 20, 19, 9.5], pre_close=[20, 20, 19, 9.5])
    result = trade(frame, {A: [0.2]}, data={"actions": action(cash=1)})
    assert rows(result.events, "event shares cash") == [("distribution", 0, 100), ("reinvestment", 100, 0)]
    assert "data.actions lacks: 1" in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    ("frame", "actions", "message"),
    [
        (bars([20, 20, 19.9], pre_close=[20, 20, 19.9]), action(cash=1), "to 19 on 2024-01-10, but the bars say 19.9"),
        (bars([20, 20, 19], pre_close=[20, 20, 19]), action("2024-01-09", cash=1), "but the bars say 20"),
        (bars([20.1234, 20.2345, 20.3456]), action(cash=1), "already adjusted"),
        (bars([20, 20, 20.1]), action(split=2), "to 10 on 2024-01-10, but it traded at 20.1"),
        (bars([20, 20, 19]), action(cash=25), "amounts are per share"),
        (bars([20, 20, 19]), action(cash=-1), "row 1: an amount is negative"),
        (bars([20, 20, 19]), pd.concat([action(cash=1), action(cash=0.5)]), "row 2: .*Add them up"),
        (bars([20, 20, 19]), action(symbol=B, cash=1), "none of the bars' symbols"),
        (bars([20, 20, 19]), action(value=1), "no cash or bonus or transfer or split column"),
    ],
)
def test_an_action_that_the_prices_do_not_bear_out_is_refused(frame, actions, message):
    with pytest.raises(TidecastError, match=message):
        panel_of(frame, actions=actions)


def test_a_backtrader_strategy_sees_no_jump_and_sizes_real_shares():
    seen = []

    def step(self):
        seen.append((self.data.close[0], self.data.raw_close[0]))
        if len(self) == 3:
            self.order_target_value(target=12_000)
            self.buy()

    def build(self):
        self.sizer = bt.sizers.PercentSizerInt(percents=10)

    frame = bars([150, 150, 50, 50], "KO", adj_factor=[1, 1, 3, 3])
    result = trade(frame, {"KO": [0]}, doing(step, build), cash=20_000)
    assert seen == [(150, 150), (150, 150), (150, 50), (150, 50)]
    assert rows(result.fills, FILL) == [("buy", 240, 50), ("buy", 40, 50)]


@both_loops
def test_lots_are_of_the_raw_price(loop):
    assert rows(trade(bars([50, 50], adj_factor=3), {A: [1]}, loop, cash=12_000).fills, FILL) == [("buy", 200, 50)]


def test_a_trades_profit_counts_its_dividend():
    profits = []
    strategy = doing(lambda self: {1: lambda: self.buy(size=100), 3: self.close}.get(len(self), list)())
    strategy.notify_trade = lambda self, trade: profits.append(trade.pnlcomm)
    data = {"actions": action(symbol="KO", cash=1, split=2)}
    result = trade(bars([20, 19, 9.5, 11], "KO", open=[20, 18, 9.1, 10]), {"KO": [0]}, strategy, "plain", data=data)
    assert profits == pytest.approx([0, 200 * 10 + 100 - 100 * 18])
    assert result.summary["final_equity"] == 10_300


@both_loops
@pytest.mark.parametrize(("policy", "equity"), [("cash-out", 1400), ("write-off", 1000)])
@pytest.mark.parametrize("alone", [False, True])
def test_a_delisting_takes_effect_on_its_date_under_a_named_policy(loop, policy, equity, alone):
    frame = pd.concat([bars([10, 10, 4], "A_1"), bars([5] * 5, "B_1")][: 2 - alone])
    data = {"instruments": table("symbol delisted", ("A_1", "2024-01-12"))}
    result = trade(frame, {"A_1": [0.5]}, loop, cash=2000, data=data, delisting=policy)
    assert rows(result.equity, "cash equity")[-2:] == [(1000, 1400), (equity, equity)]
    assert len(result.fills) == 1
    assert policy in " ".join(result.summary["notes"])


def test_a_short_position_gains_nothing_from_a_write_off():
    frame = pd.concat([bars([10, 10, 4], "A_1"), bars([5] * 5, "B_1")])
    data = {"instruments": table("symbol delisted", ("A_1", "2024-01-10"))}
    result = trade(frame, {"A_1": [-0.1]}, data=data, delisting="write-off", shorting=True, borrow_fee=0)
    assert rows(result.events, "event shares cash") == [("cash-out", 100, -400)]


def test_bars_that_stop_are_not_taken_for_a_delisting():
    frame = pd.concat([bars([10, 10], A), bars([5] * 4, B)])
    assert "give its date in data.instruments" in " ".join(trade(frame, {A: [0.5]}).summary["notes"])
    with pytest.raises(TidecastError, match="symbol and delisted"):
        trade(frame, {A: [0.5]}, delisting="write-off")


def test_real_dividends_agree_with_the_exchanges_reference_prices(real_data):
    prices = real_data / "prices"
    frame = pd.read_csv(prices / "300274.SZ.csv").assign(symbol="300274.SZ").query("'2020-09' < date < '2024-12'")
    data = {"actions": prices / "dividends" / "300274.SZ.csv"}
    told, bare = (
        trade(part, {"300274.SZ": [0.9]}, cash=1e6, data=data)
        for part in (frame, frame.drop(columns=["pre_close", "adj_factor"]))
    )
    held = told.fills["quantity"].iloc[0]
    assert rows(told.events, "shares cash") == rows(bare.events, "shares cash")
    assert told.events["shares"].sum() == 0.4 * held
    assert np.isclose(told.events["cash"].iloc[0], 0.14 * held)


def test_dividends_that_never_show_in_the_prices_are_refused():
    actions = pd.concat(action(day, cash=0.5) for day in ("2024-01-10", "2024-01-12", "2024-01-16"))
    with pytest.raises(TidecastError, match="do not drop on the ex-dates"):
        panel_of(bars([20, 20.05, 20.1, 20, 20.02, 20.1, 20.1]), actions=actions)
    assert "taken for raw" in panel_of(bars([20, 20.05, 19.6, 19.5, 19.02, 19.1, 18.6]), actions=actions).notes[0]


def test_a_vendors_proposals_are_passed_over():
    actions = table("ts_code div_proc ex_date cash_div_tax", (A, "预案", None, 1), (A, "实施", "20240110", 1))
    assert panel_of(bars([20, 20, 19]), actions=actions).declared["cash"].tolist() == [1]


def test_the_tables_beside_the_bars_read_from_parquet_as_from_memory(tmp_path):
    frame = pd.concat([bars([10, 10, 9, 9]), bars([20] * 4, "600001.SH")])
    days = frame["date"].iloc[:4].tolist()
    tables = {
        "actions": pd.DataFrame({"symbol": [A], "ex_date": days[2], "cash": 1.0, "pay_date": days[3]}),
        "instruments": pd.DataFrame(
            {"symbol": [A, "600001.SH"], "name": ["one", None], "listed": ["2001-01-05", None]}
        ),
        "members": pd.DataFrame({"symbol": [A, "600001.SH"], "start": days[:2], "end": [None, days[2]]}),
        "scores": frame.assign(score=0.4).set_index(["date", "symbol"]),
    }
    files = {name: tmp_path / f"{name}.parquet" for name in tables}
    for name, path in files.items():
        tables[name].to_parquet(path)
    ours, theirs = (trade(frame, given.pop("scores"), data=given) for given in (files, tables))
    pd.testing.assert_frame_equal(ours.orders, theirs.orders)
    assert ours.events["cash"].tolist() == [400]
    assert ours.evaluation.panel.instruments == theirs.evaluation.panel.instruments
