import math
from datetime import time

import backtrader as bt
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, doing, rows, trade

from tidecast import TidecastError, simulate


class Follow(bt.Strategy):
    def next(self):
        if self.data.forecast[0] > 0 and not self.position:
            self.order_target_percent(target=1)
        elif self.data.forecast[0] <= 0:
            self.close()


def test_a_users_strategy_gets_the_fills_of_the_compiled_loop():
    frame = simulate(1, 1500, seed=3, signal=0.02).bars
    scores = frame[["date", "symbol"]].assign(score=frame["close"].pct_change(7))
    costs = {"cash": 1e6, "commission": 0.00025, "min_commission": 5, "slippage": 0.0005}
    ours, theirs = trade(frame, scores, "threshold", **costs), trade(frame, scores, Follow, **costs)
    assert len(ours.fills) > 100
    pd.testing.assert_frame_equal(ours.fills, theirs.fills, check_exact=True)
    pd.testing.assert_frame_equal(ours.equity, theirs.equity, check_exact=True)


@pytest.mark.parametrize(
    "peek",
    [
        lambda self: self.data.close[1],
        lambda self: self.data.forecast[1],
        lambda self: self.average[1],
        lambda self: self.data.close.get(ago=1, size=2),
    ],
)
def test_reading_tomorrow_is_an_error(peek):
    strategy = doing(peek, lambda self: setattr(self, "average", bt.ind.SMA(period=1)))
    with pytest.raises(TidecastError, match=r"test_backtrader\.py, line \d+: IndexError: that bar is in the future"):
        trade(bars([10, 11, 99]), {A: [1, 1, 1]}, strategy)


@pytest.mark.parametrize(
    "ahead",
    [
        lambda self: self.data.close(1),
        lambda self: self.data.close(1) > self.data.close,
        lambda self: bt.ind.SMA(self.data.close(1), period=1),
        lambda self: bt.ind.Ichimoku(tenkan=1, kijun=1, senkou=1, senkou_lead=1, chikou=1).chikou_span,
    ],
)
def test_a_line_on_tomorrows_close_cannot_be_read_today(ahead):
    strategy = doing(lambda self: self.ahead[0], lambda self: setattr(self, "ahead", ahead(self)))
    with pytest.raises(TidecastError, match="that bar is in the future"):
        trade(bars([10, 11, 12, 13]), {A: [1]}, strategy)


def test_before_the_first_bar_and_before_a_listing_there_is_nothing():
    seen = []

    def look(self):
        late = self.datas[1]
        seen.append([self.data.close[-1], self.average[-1], late.close[0], self.late_average[0]])

    def build(self):
        self.average, self.late_average = (bt.ind.SMA(data, period=1) for data in self.datas)

    trade(pd.concat([bars([10, 11, 99], A), bars([77], B, "2024-01-10")]), {A: [1]}, doing(look, build))
    assert all(map(math.isnan, seen[0]))
    assert seen[1] == pytest.approx([10, 10, NAN, NAN], nan_ok=True)
    assert seen[2] == [11, 11, 77, 77]


def test_earlier_bars_only_warm_up_the_indicators():
    seen = []

    def build(self):
        self.price, self.view = bt.ind.SMA(period=3), bt.ind.EMA(self.data.forecast, period=1)

    strategy = doing(lambda self: seen.append((self.price[0], self.view[0])), build)
    strategy.prenext = lambda self: self.buy(size=100)
    result = trade(bars([10, 11, 12, 13, 14]), {A: [NAN, NAN, NAN, 0.5, 0.25]}, strategy)
    assert seen == [(12, 0.5), (13, 0.25)]
    assert (len(result.equity), len(result.orders)) == (2, 0)


def test_an_exponential_average_does_not_die_unnoticed_on_a_day_without_a_forecast():
    seen = []

    def run(line):
        def build(self):
            self.view = bt.ind.EMA(getattr(self.data, line), period=3)

        trade(bars([10] * 6), {A: [NAN, 1, 2, 3, NAN, 4.5]}, doing(lambda self: seen.append(self.view[0]), build))

    run("last_forecast")
    assert seen == [2, 2.5, 3.5]
    with pytest.raises(TidecastError, match="last_forecast"):
        run("forecast")


@pytest.mark.parametrize(("market", "reason"), [("cn", "T+1: shares bought today sell tomorrow"), ("us", "")])
def test_selling_on_the_day_of_purchase(market, reason):
    strategy = doing(lambda self: (self.buy(size=100), self.sell(size=100)))
    assert trade(bars([10, 10]), {A: [0]}, strategy, market).orders["reason"].tolist() == ["", reason]


@pytest.mark.parametrize(("asked", "sold"), [(30, []), (50, [50]), (120, [100]), (170, [150]), (250, [250])])
def test_an_odd_remainder_is_sold_in_one_order(asked, sold):
    def step(self):
        if len(self) == 1:
            self.buy(size=200)
        if len(self) == 3:
            self.sell(size=asked)

    frame = bars([10, 10, 8, 8], adj_factor=[1, 1, 1.25, 1.25])
    assert trade(frame, {A: [0]}, doing(step)).fills["quantity"].tolist() == [200, *sold]


def test_the_strategy_hears_what_became_of_each_order():
    heard = []

    def step(self):
        if len(self) == 1:
            self.buy(size=150, note="first")
            self.buy(size=10_000)
            self.cancel(self.buy(size=100))

    strategy = doing(step)
    strategy.notify_order = lambda self, order: (
        order.alive() or heard.append((order.getstatusname(), order.executed.size, dict(order.info)))
    )
    result = trade(bars([10, 10]), {A: [0]}, strategy, cash=1500)
    assert heard == [
        ("Canceled", 0, {"reason": "cancelled by the strategy"}),
        ("Completed", 100, {"note": "first", "reason": "only whole lots trade", "raw_price": 10}),
        ("Margin", 0, {"reason": "not enough cash"}),
    ]
    assert result.orders["status"].tolist() == ["cancelled", "cut", "refused"]


def test_a_trade_closes_across_an_ex_date():
    trades = []
    strategy = doing(Follow.next)
    strategy.notify_trade = lambda self, trade: trades.append((trade.isclosed, trade.pnl))
    result = trade(bars([20, 20, 10, 11], adj_factor=[1, 1, 2, 2]), {A: [1, 1, 0]}, strategy, "plain")
    assert rows(result.fills, "quantity") == [(500,), (1000,)]
    assert trades == [(False, 0), (True, 1000)]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self: self.buy(exectype=bt.Order.Historical, price=9), "not supported"),
        (lambda self: self.buy(exectype=bt.Order.Limit, price=NAN), "Is an indicator not ready"),
        (lambda self: self.broker.set_coc(True), r"under \[account\]"),
        (lambda self: self.broker.setcommission(commission=0), r"under \[account\]"),
        (lambda self: self.buy(size=NAN), "cannot order nan"),
        (lambda self: self.env.runstop(), "before the last bar"),
    ],
)
def test_what_is_not_supported_fails_loudly(step, message):
    with pytest.raises(TidecastError, match=message):
        trade(bars([10, 10]), {A: [0]}, doing(step))


def timed(**timer):
    strategy = doing(lambda self: None, lambda self: self.add_timer(**timer))
    strategy.notify_timer = lambda self, *args: self.buy(size=100)
    return strategy


@pytest.mark.parametrize("when", [bt.timer.SESSION_START, time(15), bt.timer.SESSION_END])
def test_a_timer_fires_after_the_close(when):
    result = trade(bars([10] * 10), {A: [0]}, timed(when=when, weekdays=[3]))
    assert result.fills["date"].astype(str).tolist() == ["2024-01-11", "2024-01-18"]


def test_a_cheating_timer_cannot_trade_the_bar_that_it_sees():
    with pytest.raises(TidecastError, match="already seen"):
        trade(bars([10, 11]), {A: [0]}, timed(when=bt.timer.SESSION_START, cheat=True))


def test_a_failure_inside_an_indicator_says_when_and_why():
    with pytest.raises(TidecastError, match=r"(?s)ZeroDivisionError.*2024-01-10.*safediv"):
        trade(bars([10] * 5), {A: [0]}, doing(lambda self: None, lambda self: bt.ind.Stochastic(period=3)))


def test_a_feed_that_has_not_listed_is_passed_over_or_named():
    frame = pd.concat([bars([10] * 3, A), bars([20] * 2, B, "2024-01-09")])
    equal = doing(lambda self: [self.order_target_percent(data, 0.4) for data in self.datas])
    assert rows(trade(frame, {A: [0]}, equal, "plain").fills, "symbol quantity") == [(A, 400), (B, 200)]
    with pytest.raises(TidecastError, match=f"{B} had not listed"):
        trade(frame, {A: [0]}, doing(lambda self: self.datas[1].datetime.date(0)))
