"""Each kind of order, on a few bars."""

import datetime as dt

import backtrader as bt
import pandas as pd
import pytest
from helpers import FILL, NAN, A, bars, both_loops, candles, rows, script, table, trade

from tidecast import Weights

US = "AAPL"
MARKET, LIMIT, STOP, STOP_LIMIT = bt.Order.Market, bt.Order.Limit, bt.Order.Stop, bt.Order.StopLimit
START = (99, 101, 98, 100)
ENTRY = (100.5, 101, 99, 100.2)


def buy(**terms):
    return lambda self: self.buy(**{"size": 100, **terms})


def sell(**terms):
    return lambda self: self.sell(**{"size": 100, **terms})


def bracket(**terms):
    return lambda self: self.buy_bracket(
        **{"size": 100, "exectype": MARKET, "stopprice": 95, "limitprice": 105, **terms}
    )


def prices(frame, *steps, **settings):
    return script(frame, *steps, cash=1e6, **settings).fills["price"].tolist()


@pytest.mark.parametrize(
    ("terms", "bar", "price"),
    [
        ({"exectype": LIMIT, "price": 98}, (96, 99, 95, 97), [96]),
        ({"exectype": LIMIT, "price": 98}, (101, 102, 97, 99), [98]),
        ({"exectype": LIMIT, "price": 98}, (101, 102, 98.01, 99), []),
        ({"exectype": LIMIT, "price": 98.019}, (101, 102, 97, 99), [98.01]),
        ({"exectype": STOP, "price": 102}, (103, 104, 99, 100), [103]),
        ({"exectype": STOP, "price": 101.991}, (101, 102, 99, 100), [102]),
        ({"exectype": STOP_LIMIT, "price": 102, "plimit": 104}, (100, 103, 99, 103), [102]),
        ({"exectype": STOP_LIMIT, "price": 102, "plimit": 104}, (106, 107, 105, 106), []),
        ({"exectype": STOP_LIMIT, "price": 102, "plimit": 104}, (106, 107, 103, 106), [104]),
        ({"exectype": bt.Order.Close}, (101, 104, 99, 103), [103]),
    ],
)
@pytest.mark.parametrize("symbol", [A, US])
def test_the_price_of_a_purchase(terms, bar, price, symbol):
    assert prices(candles(START, bar, symbol=symbol), buy(**terms)) == price


def test_a_touch_fills_a_limit_order_only_without_rules_or_at_the_price_limit():
    touched = candles(START, (101, 102, 98, 99))
    assert prices(touched, buy(exectype=LIMIT, price=98)) == []
    assert prices(touched, buy(exectype=LIMIT, price=98), market="plain") == [98]
    assert prices(candles(START, (99, 99, 90, 90)), buy(exectype=LIMIT, price=90)) == [90]


def test_a_limit_order_in_the_queue_fills_if_the_lock_breaks():
    order = buy(exectype=LIMIT, price=110)
    assert prices(candles(START, (110, 110, 104, 104)), order) == [110]
    assert prices(candles(START, 110), order) == []


@pytest.mark.parametrize(("day", "price", "filled"), [("2025-08-01", 56.78, 56.75), ("2026-08-03", 7.008, 7.005)])
def test_hong_kong_ticks_hang_on_the_price_and_the_date(day, price, filled):
    frame = candles(60, (61, 61, 5, 60), symbol="0700.HK", start=pd.Timestamp(day) - pd.offsets.BDay())
    assert prices(frame, buy(exectype=LIMIT, price=price), sections={"rules": {"lot": 100}}) == [filled]


def exits_in_both_loops(frame, market=None, **settings):
    """Long from the second bar's open, with a stop 5% below and a target 5% above."""
    symbol, entry = frame["symbol"].iloc[0], frame["open"].iloc[1]
    built_in = Weights(stop_loss=0.05, take_profit=0.05)
    yield trade(frame, {symbol: [0.01]}, built_in, market, cash=1e6, **settings)
    yield script(frame, bracket(stopprice=entry * 0.95, limitprice=entry * 1.05), market=market, cash=1e6, **settings)


@pytest.mark.parametrize(
    ("bar", "price", "ambiguous"),
    [
        ((88, 106, 87, 90), 88, 0),
        ((100, 106, 94, 101), 95, 1),
        ((107, 108, 94, 96), 107, 0),
        ((101, 106, 96, 99), 105, 0),
    ],
)
@pytest.mark.parametrize("market", ["us", "plain"])
def test_a_gap_fills_at_the_open_and_an_ambiguous_bar_takes_the_worse(bar, price, ambiguous, market):
    for result in exits_in_both_loops(candles((101, 101, 99, 99.9), (100, 101, 99, 99), bar, symbol=US), market):
        assert rows(result.fills, FILL) == [("buy", 100, 100), ("sell", 100, price)]
        assert result.summary["ambiguous_bars"] == ambiguous
        assert ("Ambiguous bars: 1" in result.report()) == bool(ambiguous)


@pytest.mark.parametrize(("market", "day", "price"), [("us", 9, 95), ("hk", 9, 95), ("cn", 10, 93), ("plain", 10, 93)])
def test_a_stop_touched_on_the_day_of_purchase(market, day, price):
    frame = candles(99.9, (100, 101, 94, 96), (93, 94, 92, 93), symbol="X")
    for result in exits_in_both_loops(frame, market, sections={"rules": {"lot": 100}}):
        assert [(date.day, price) for date, price in rows(result.fills[1:], "date price")] == [(day, price)]


def test_a_stop_that_is_locked_out_sells_when_it_can():
    for result in exits_in_both_loops(candles(99.9, (100, 101, 99, 100), 90, (96, 99, 96, 98))):
        assert result.fills["price"].tolist() == [100, 96]
        assert ("delayed", "at the lower price limit") in rows(result.orders, "status reason")


@pytest.mark.parametrize(("close", "fills", "ambiguous"), [(99, [98], 1), (105.5, [98, 105], 0)])
def test_a_target_is_not_reached_by_a_high_that_may_have_come_before_the_entry(close, fills, ambiguous):
    result = script(candles(START, (101, 106, 97, close), symbol=US), bracket(exectype=LIMIT, price=98))
    assert (result.fills["price"].tolist(), result.summary["ambiguous_bars"]) == (fills, ambiguous)


@pytest.mark.parametrize("linked", [True, False])
def test_the_worse_exit_is_taken_whichever_was_written_first(linked):
    def exits(self):
        target = self.sell(size=100, exectype=LIMIT, price=105)
        self.sell(size=100, exectype=STOP, price=95, oco=target if linked else None)

    result = script(candles(START, ENTRY, (100, 106, 94, 104), symbol=US), buy(), exits, cash=1e6)
    assert (result.fills["price"].tolist(), result.summary["ambiguous_bars"]) == ([100.5, 95], 1)


def test_a_bracket_guards_only_what_its_entry_got():
    frame = candles(START, ENTRY, (96, 96, 94, 94), symbol=US)
    result = script(frame, bracket(), cash=5100, shorting=True)
    assert rows(result.fills, FILL) == [("buy", 50, 100.5), ("sell", 50, 95)]
    assert result.heard == ["Completed", "Completed", "Canceled"]


def test_cancelling_an_entry_cancels_its_exits():
    orders = []
    steps = lambda self: orders.extend(bracket(exectype=LIMIT, price=96)(self)), lambda self: self.cancel(orders[0])
    result = script(candles(START, ENTRY, (95, 106, 91, 100)), *steps)
    assert (result.heard, len(result.fills)) == (["Canceled"] * 3, 0)


def test_a_trailing_stop_follows_the_highest_close():
    frame = candles(9.9, (10, 10, 10, 10), (11, 12.5, 11, 12), (11.5, 11.5, 10.7, 10.7), symbol=US)
    built_in = trade(frame, {US: [0.099]}, Weights(trailing_stop=0.1))
    scripted = script(frame, buy(), sell(exectype=bt.Order.StopTrail, trailpercent=0.1))
    assert rows(built_in.fills, FILL) == rows(scripted.fills, FILL) == [("buy", 100, 10), ("sell", 100, 10.8)]


@pytest.mark.parametrize(
    ("valid", "status", "day"),
    [
        (bt.Order.DAY, "expired", 9),
        (dt.date(2024, 1, 10), "expired", 11),
        (dt.date(2024, 1, 11), "filled", 11),
        (dt.timedelta(days=3), "filled", 11),
        (None, "filled", 11),
    ],
)
def test_how_long_an_order_lasts(valid, status, day):
    result = script(candles(START, ENTRY, ENTRY, (99, 99, 96, 97)), buy(exectype=LIMIT, price=97, valid=valid))
    assert [(date.day, status) for date, status in rows(result.orders, "date status")] == [(day, status)]


def test_a_day_order_is_good_for_the_next_session():
    assert prices(candles(START, (99, 99, 96, 97)), buy(exectype=LIMIT, price=97, valid=bt.Order.DAY)) == [97]


def test_an_order_that_never_met_its_price_is_listed():
    assert rows(script(candles(START, ENTRY), buy(exectype=LIMIT, price=91)).orders, "status type") == [
        ("open", "limit")
    ]


@both_loops
def test_a_large_order_fills_over_several_bars_and_pays_one_minimum(loop):
    frame = bars([10, 10.1, 10.2, 10.3], US, volume=[1e6, 2000, 2550, 9000])
    result = trade(frame, {US: [0.5]}, loop, min_commission=5)
    assert rows(result.fills, "quantity price fees") == [(200, 10.1, 5), (255, 10.2, 0), (45, 10.3, 0)]
    assert result.orders["status"].tolist() == ["partial", "partial", "filled"]


@both_loops
def test_a_new_target_replaces_what_is_left_of_the_old(loop):
    frame = bars([10] * 5, US, volume=2000)
    assert trade(frame, {US: [0.5] * 5}, loop).fills["quantity"].tolist() == [200, 200, 100]


def test_orders_share_one_bars_volume():
    result = script(bars([10, 10], volume=3000), lambda self: [self.buy(size=200), self.buy(size=200)])
    assert result.fills["quantity"].tolist() == [200, 100]
    assert result.heard == ["Completed", "Partial"]


@both_loops
def test_slippage_grows_with_the_share_of_volume(loop):
    # 0.1% + 2% x the root of 500 / 12,500, on 5,000.
    result = trade(bars([10, 10], US, volume=12_500), {US: [0.5]}, loop, slippage=0.001, impact=0.02)
    assert result.fills["slippage"].tolist() == [25]


@pytest.mark.parametrize(
    ("bar", "slippage"), [((101, 102, 97, 99), 0), ((97.9, 99, 97, 98), 10), ((96, 99, 95, 97), 96)]
)
def test_slippage_never_takes_a_fill_past_its_limit(bar, slippage):
    result = script(candles(START, bar, symbol=US), buy(exectype=LIMIT, price=98), slippage=0.01)
    assert result.fills["slippage"].tolist() == [slippage]


@both_loops
@pytest.mark.parametrize("asks", [[0, NAN, NAN], [0, 0, 0]])
@pytest.mark.parametrize("absent", [False, True])
def test_an_exit_outlasts_a_suspension_and_sells_once(loop, asks, absent):
    frame = bars([10, 10, 10, 10, 9.2, 9], volume=[1e6, 1e6, 0, 0, 1e6, 1e6]).drop(index=[2, 3] if absent else [])
    scores = table("date score", *zip(pd.bdate_range("2024-01-08", periods=4), [0.1, *asks], strict=True))
    result = trade(frame, scores, loop, shorting=True)
    assert rows(result.fills, FILL) == [("buy", 100, 10), ("sell", 100, 9.2)]
    assert (result.equity["equity"] - result.equity["cash"]).round(2).tolist() == [0, 1000, 1000, 1000, 0, 0]


@both_loops
def test_an_entry_that_is_blocked_is_not_chased(loop):
    result = trade(bars([10, 11, 11.5]), {A: [0.5]}, loop)
    assert rows(result.orders, "status reason") == [("refused", "at the upper price limit")]


def test_without_true_opens_a_stop_takes_the_worse_of_its_price_and_the_close():
    frame = bars([100, 103], US, open=NAN, high=[100, 104], low=[100, 101])
    assert prices(frame, buy(exectype=STOP, price=102)) == [103]
    assert prices(bars([100, 96], US, open=NAN, high=[100, 99], low=[100, 95]), buy(exectype=LIMIT, price=98)) == [98]


def test_without_a_high_and_a_low_a_stop_fills_at_the_close():
    result = script(bars([100, 104], US, open=[100, 101]), buy(exectype=STOP, price=102), cash=1e6)
    assert result.fills["price"].tolist() == [104]
    assert "without a high and a low" in " ".join(result.summary["notes"])


def test_an_open_that_copies_its_own_close_gives_a_limit_no_better_price():
    frame = candles(*[(100, 101, 99, 100)] * 25, (96, 100, 95, 96), symbol=US)
    assert prices(frame, *[None] * 24, buy(exectype=LIMIT, price=98)) == [98]


def test_a_stop_that_is_hit_at_the_price_limit_still_outranks_its_target():
    for result in exits_in_both_loops(candles(99.9, (100, 101, 99, 100), (90, 106, 90, 95), (94, 95, 93, 94))):
        assert result.fills["price"].tolist() == [100, 94]


def test_a_purchase_inside_a_bar_is_not_paid_for_by_a_sale_that_may_have_come_later():
    def grid(self):
        self.sell(size=100, exectype=LIMIT, price=102)
        self.buy(size=100, exectype=LIMIT, price=98)

    frame = candles(START, ENTRY, (100, 103, 97, 101), (99, 99, 97.5, 98), symbol=US)
    result = script(frame, buy(), grid, cash=10_100)
    assert [(date.day, price) for date, price in rows(result.fills, "date price")] == [(9, 100.5), (10, 102), (11, 98)]
    assert result.summary["ambiguous_bars"] == 1
