"""A few bars beside the trades that a trader would expect, through both loops."""

import gc
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from helpers import FILL, NAN, A, B, TargetWeights, bars, both_loops, rows, trade
from numba.core.datamodel import default_manager
from numba.extending import is_jitted

from tidecast import TidecastError


@both_loops
def test_an_order_fills_at_the_next_open(loop):
    result = trade(bars([10, 11], open=[10, 10.2]), {A: [0.5]}, loop)
    assert rows(result.fills, "date quantity price") == [(pd.Timestamp("2024-01-09"), 500, 10.2)]
    assert rows(result.equity, "cash equity") == [(10_000, 10_000), (4899.95, 10_399.95)]  # a transfer fee of 0.05


@both_loops
@pytest.mark.parametrize("opens", [[10, 10, 10.5], NAN])
def test_without_real_opens_an_order_fills_at_the_next_close(loop, opens):
    result = trade(bars([10, 10.5, 10.8], open=opens), {A: [0.5, 0]}, loop)
    assert rows(result.fills, FILL) == [("buy", 500, 10.5), ("sell", 500, 10.8)]
    assert "next close" in " ".join(result.summary["notes"])


@both_loops
def test_at_the_upper_limit_a_purchase_fails_and_a_sale_fills(loop):
    frame = bars([10.3, 10.35, 10.40], open=[10.3, 10.35, 11.39])
    assert rows(trade(frame, {A: [0, 1]}, loop).orders, "status reason") == [("refused", "at the upper price limit")]
    assert rows(trade(frame, {A: [0.5, 0]}, loop).fills, "side price") == [("buy", 10.35), ("sell", 11.39)]
    assert len(trade(frame.replace(11.39, 11.38), {A: [0, 1]}, loop).fills) == 1


@both_loops
def test_an_st_stock_cannot_be_sold_at_five_percent_down(loop):
    result = trade(bars([10, 10, 9.5, 9.4], is_st=1), {A: [0.5, 0, 0]}, loop)
    assert result.orders["reason"].tolist() == ["", "at the lower price limit", ""]


@both_loops
def test_a_suspension_holds_the_value_and_delays_the_sale(loop):
    frame = bars([10, 10, 10, 10, 9.2], volume=[1e6, 1e6, 0, 0, 1e6])
    result = trade(frame, {A: [1, 0, 0, 0]}, loop, "plain", cash=1000)
    assert result.equity["equity"].tolist() == [1000, 1000, 1000, 1000, 920]
    assert rows(result.fills, FILL) == [("buy", 100, 10), ("sell", 100, 9.2)]
    assert result.orders["reason"].tolist()[1:3] == ["suspended or not listed"] * 2


@both_loops
def test_a_full_target_is_cut_to_the_lots_that_cash_covers(loop):
    result = trade(bars([10, 10.2]), {A: [1]}, loop, min_commission=5)
    assert rows(result.orders, "quantity status reason") == [(1000, "cut", "not enough cash")]
    assert rows(result.fills, "quantity fees") == [(900, 5.09)]
    assert result.equity["cash"].iloc[-1] == 814.91


@both_loops
@pytest.mark.parametrize(("symbol", "bought"), [(A, [200]), ("688001.SH", [257]), ("AAPL", [257])])
def test_lots(loop, symbol, bought):
    assert trade(bars([10, 10], symbol), {symbol: [0.25701]}, loop).fills["quantity"].tolist() == bought


def test_less_than_a_lot_is_refused_with_a_reason():
    assert rows(trade(bars([1500, 1500]), {A: [1]}).orders, "status reason") == [("refused", "only whole lots trade")]


def test_an_index_trades_in_fractions_and_pays_no_tax():
    result = trade(bars([3000, 3000, 3000], "000300.SH"), {"000300.SH": [1, 0]})
    assert rows(result.fills, "quantity fees") == [(3.3333, 0), (3.3333, 0)]


@both_loops
def test_sales_pay_for_purchases_on_the_same_day(loop):
    frame = pd.concat([bars([20, 20, 20], A), bars([10, 10, 10], B)])
    result = trade(frame, {A: [0, 1], B: [1, 0]}, loop, "plain")
    assert rows(result.fills, "symbol side quantity") == [(B, "buy", 1000), (B, "sell", 1000), (A, "buy", 500)]


def test_a_sale_at_the_close_cannot_pay_for_a_purchase_at_the_open():
    frame = pd.concat([bars([20, 21, 20], A), bars([10, 10, 10], B, open=NAN)])
    result = trade(frame, {A: [0, 1], B: [1, 0]}, market="plain")
    assert rows(result.orders[1:], "symbol status") == [(A, "refused"), (B, "filled")]


@pytest.mark.parametrize(
    ("symbol", "start", "shares", "fees"),
    [
        (A, "2023-08-23", 1000, [5.10, 16.11]),
        (A, "2023-08-24", 1000, [5.10, 10.61]),  # sold on the 28th, when stamp duty was halved
        (A, "2007-06-11", 10_000, [330.00, 362.50]),
        (A, "2016-06-13", 10_000, [27.00, 139.70]),
        (A, "2026-06-15", 10_000, [26.00, 83.60]),
        ("000001.SZ", "2010-06-07", 10_000, [27.55, 140.31]),
        ("510300.SH", "2016-06-13", 10_000, [25.00, 27.50]),
    ],
)
@both_loops
def test_dated_fees(loop, symbol, start, shares, fees):
    frame = bars([10.0001, 10.5, 11], symbol, start, open=[10.1, 10, 11])
    result = trade(frame, {symbol: [shares / 99_990, 0]}, loop, cash=1e6, commission=0.00025, min_commission=5)
    assert rows(result.fills, "quantity fees") == [(shares, fee) for fee in fees]


def test_slippage_is_a_cost_beside_the_fill():
    result = trade(bars([10, 10], "AAPL"), {"AAPL": [0.5]}, slippage=0.0005)
    assert rows(result.fills, "price slippage") == [(10, 2.5)]
    assert (result.summary["final_equity"], result.summary["costs"]) == (9997.5, 2.5)


@both_loops
def test_an_ex_date_moves_no_equity_and_leaves_real_shares(loop):
    frame = bars([20, 20, 9.5, 9.5], pre_close=[20, 20, 9.5, 9.5])
    result = trade(frame, {A: [1, NAN, 0]}, loop, cash=20_000.2)
    # 1,000 shares become 2,105.26: the fraction is paid in cash, and the odd lot goes with the rest.
    assert rows(result.equity[1:3], "cash equity") == [(0, 20_000), (2.5, 20_000)]
    assert rows(result.fills, FILL) == [("buy", 1000, 20), ("sell", 2105, 9.5)]


@both_loops
def test_orders_carry_over_an_ex_date(loop):
    frame = bars([20, 10, 5], adj_factor=[3, 6, 12])
    assert rows(trade(frame, {A: [0.4, 0]}, loop).fills, FILL) == [("buy", 400, 10), ("sell", 800, 5)]


def test_a_negative_target_sells_but_never_goes_short():
    result = trade(bars([10] * 4), {A: [0.5, -0.5, -0.5]}, market="us")
    assert rows(result.fills, FILL) == [("buy", 500, 10), ("sell", 500, 10)]
    assert rows(result.orders[1:], "status reason") == [
        (status, "more than is held: no short selling") for status in ("cut", "refused")
    ]


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ([A, "AAPL"], "one currency"),
        (["0700.HK", "80700.HK"], "one currency"),
        ([A, "X_1"], "one market"),
        (["0700.HK"], "needs its board lot"),
        (["900901"], "B-share"),
        (["113050.SH"], "Bond"),
    ],
)
def test_what_cannot_be_traded_truthfully_is_refused(symbols, message):
    with pytest.raises(TidecastError, match=message):
        trade(pd.concat(bars([10, 10], symbol) for symbol in symbols), {symbols[0]: [1]})


def test_growth_beyond_the_ledger_is_an_error_and_not_a_wrong_number():
    with pytest.raises(TidecastError, match="100 trillion"):
        trade(bars(1.5 ** np.arange(80), "X_1"), {"X_1": [0.5]})


@pytest.mark.parametrize("strategy", ["weights", lambda forecasts, holdings, state: forecasts, TargetWeights])
def test_code_without_reference_counts_keeps_nothing_alive(strategy):
    result = trade(bars([10.0] * 200), {A: [1, 0] * 100}, strategy)
    assert len(result.fills) == 199
    closes = weakref.ref(result.evaluation.panel.close)  # which the exchange's tape holds
    del result
    gc.collect()
    assert closes() is None

    for name, module in list(sys.modules.items()):
        for function in vars(module).values() if name.startswith("tidecast.engine") else ():
            if is_jitted(function) and not function.targetoptions["_nrt"]:
                returned = [default_manager[signature.return_type] for signature in function.nopython_signatures]
                assert not any(model.contains_nrt_meminfo() for model in returned), function
