"""Under `plain`, the same strategy on stock backtrader and on Tidecast, to the cent."""

import datetime as dt

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import FREE
from hypothesis import given, settings
from hypothesis import strategies as st

import tidecast
from tidecast.feeds.sources import nasdaq

ACCOUNT = {**FREE, "cash": 1e6, "commission": 0.001, "shorting": True, "borrow_fee": 0, "max_leverage": 10}


class Record(bt.Analyzer):
    def start(self):
        self.fills, self.equity, self.trades, self.ends = [], [], [], {}
        self.first_ref = None

    def notify_order(self, order):
        self.first_ref = self.first_ref or order.ref
        if not order.alive():
            self.ends[order.ref - self.first_ref] = (len(self.strategy), order.getstatusname())
        if order.status == order.Completed:
            done = order.executed
            self.fills.append((len(self.strategy), order.ref - self.first_ref, done.size, done.price, done.comm))

    def notify_trade(self, trade):
        if trade.isclosed:
            self.trades.append((len(self.strategy), trade.data._name, trade.pnlcomm))

    def next(self):
        self.equity.append((self.strategy.broker.getcash(), self.strategy.broker.getvalue()))


def on_both(frame, strategy, sizer=None, **params):
    found = []
    for ours in (False, True):
        cerebro = bt.Cerebro(stdstats=False)
        if ours:
            cerebro.broker = tidecast.make_broker({"data": {"bars": frame, "market": "plain"}, "account": ACCOUNT})
        cerebro.broker.setcash(1e6)
        cerebro.broker.setcommission(commission=0.001)
        for symbol, rows in frame.groupby("symbol"):
            stamped = rows.set_index(rows["date"] + pd.Timedelta("23:59:59.99999")).drop(columns=["date", "symbol"])
            feed = tidecast.Feed(cerebro.broker, symbol) if ours else bt.feeds.PandasData(dataname=stamped)
            cerebro.adddata(feed, name=symbol)
        cerebro.addstrategy(strategy, **params)
        cerebro.addsizer(*(sizer or [bt.sizers.FixedSize]), **({"percents": 40} if sizer else {"stake": 50}))
        cerebro.addanalyzer(Record)
        cerebro.addanalyzer(bt.analyzers.SharpeRatio)
        found.append(cerebro.run()[0].analyzers)
    return found


def assert_same(stock, ours):
    assert ours.record.ends == stock.record.ends
    assert np.array(sorted(ours.record.fills)) == pytest.approx(np.array(sorted(stock.record.fills)), abs=0.005)
    assert np.array(ours.record.equity) == pytest.approx(np.array(stock.record.equity), abs=0.005)


class Crossover(bt.Strategy):
    def __init__(self):
        self.cross = bt.ind.CrossOver(bt.ind.EMA(period=10), bt.ind.SMA(period=30))

    def next(self):
        if self.cross > 0:
            self.buy()
        elif self.cross < 0:
            self.close()


class Reversal(Crossover):
    def next(self):
        if self.cross:
            self.order_target_percent(target=0.4 * self.cross[0])


class Dips(bt.Strategy):
    """Dated limit orders."""

    def __init__(self):
        self.rsi, self.order = bt.ind.RSI(safediv=True), None

    def next(self):
        if self.order and self.order.alive():
            return
        if not self.position and self.rsi < 45:
            self.order = self.buy(exectype=bt.Order.Limit, price=self.data.close * 0.99, valid=dt.timedelta(days=4))
        elif self.position:
            until = self.data.datetime.datetime() + dt.timedelta(days=10)
            self.order = self.sell(exectype=bt.Order.Limit, price=self.position.price * 1.02, valid=until)


class Turtle(bt.Strategy):
    """Stops that are cancelled and placed again each day."""

    def __init__(self):
        self.top, self.bottom = bt.ind.Highest(self.data.high, period=20), bt.ind.Lowest(self.data.low, period=10)
        self.order = None

    def next(self):
        if self.order:
            self.cancel(self.order)
        if self.position:
            self.order = self.close(exectype=bt.Order.Stop, price=self.bottom[0])
        else:
            self.order = self.buy(exectype=bt.Order.Stop, price=self.top[0])


class Breakout(bt.Strategy):
    def __init__(self):
        self.atr, self.order = bt.ind.ATR(), None

    def next(self):
        if not (self.order and self.order.alive()):
            side, send = (-1, self.sell) if self.position else (1, self.buy)
            stop = self.data.close[0] + side * self.atr[0] / 2
            limit = stop + side * self.atr[0] * (0.2 if len(self) % 2 else -0.2)
            self.order = send(exectype=bt.Order.StopLimit, price=stop, plimit=limit, valid=dt.timedelta(days=6))


class Trailing(bt.Strategy):
    def __init__(self):
        self.macd, self.stop_order = bt.ind.MACDHisto(), None

    def next(self):
        if not self.position and self.macd.histo > 0:
            self.buy()
            self.stop_order = None
        elif self.position and not self.stop_order:
            trail = {"trailpercent": 0.03} if len(self) % 2 else {"trailamount": self.data.close[0] / 40}
            self.stop_order = self.sell(exectype=bt.Order.StopTrail, **trail)


class Brackets(bt.Strategy):
    orders = ()

    def next(self):
        if not any(order.alive() for order in self.orders):
            close, side = self.data.close[0], 1 if len(self) % 3 else -1
            self.orders = (self.buy_bracket if side > 0 else self.sell_bracket)(
                price=close * (1 - 0.005 * side),
                stopprice=close * (1 - 0.04 * side),
                limitprice=close * (1 + 0.05 * side),
                oargs={"valid": dt.timedelta(days=5)},
            )


class Ladder(bt.Strategy):
    """One cancels the others."""

    orders = ()

    def next(self):
        if self.position:
            self.close()
        elif not any(order.alive() for order in self.orders):
            terms = {"exectype": bt.Order.Limit, "valid": dt.timedelta(days=7)}
            first = self.buy(price=self.data.close[0] * 0.98, **terms)
            self.orders = [first, self.buy(price=self.data.close[0] * 0.96, oco=first, **terms)]


class Bands(bt.Strategy):
    """At the close."""

    def __init__(self):
        self.bands = bt.ind.BollingerBands()

    def next(self):
        if self.data.close < self.bands.bot and not self.position:
            self.order_target_value(target=300_000, exectype=bt.Order.Close)
        elif self.data.close > self.bands.mid:
            self.order_target_size(target=0, exectype=bt.Order.Close)


class Rotation(bt.Strategy):
    """Several feeds, on a timer."""

    def __init__(self):
        self.momentum = [bt.ind.ROC(data, period=40) for data in self.datas]
        self.add_timer(when=bt.timer.SESSION_START, monthdays=[1, 15])

    def notify_timer(self, timer, when):
        if len(self) > 41:
            best = max(range(len(self.datas)), key=lambda i: self.momentum[i][0])
            for i, data in enumerate(self.datas):
                self.order_target_percent(data, 0.3 if i == best else 0.05)


STRATEGIES = [Crossover, Reversal, Dips, Turtle, Breakout, Trailing, Brackets, Ladder, Bands, Rotation]


def check_strategy(frame, strategy, sizer=None):
    stock, ours = on_both(frame, strategy, sizer)
    assert len(stock.record.fills) > 15
    assert_same(stock, ours)
    assert [trade[2] for trade in ours.record.trades] == pytest.approx([t[2] for t in stock.record.trades], abs=0.005)
    assert ours.sharperatio.get_analysis() == pytest.approx(stock.sharperatio.get_analysis(), rel=1e-5)


@pytest.fixture(scope="module")
def index_bars():
    """Two stretches of the NASDAQ Composite, as two stocks."""
    frame = nasdaq().rename(columns=str.lower)[["date", "open", "high", "low", "close", "volume"]]
    frame["date"] = pd.to_datetime(frame["date"])
    early, late = frame[:800].assign(symbol="ONE"), frame[2200:3000].assign(symbol="TWO")
    return pd.concat([early, late.assign(date=early["date"].to_numpy())])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_ten_strategies(index_bars, strategy):
    check_strategy(index_bars, strategy)


def test_a_percent_sizer_buys_fractions(index_bars):
    check_strategy(index_bars, Crossover, [bt.sizers.PercentSizer])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_ten_strategies_on_real_stocks(real_data, strategy):
    frames = [pd.read_csv(real_data / "prices" / f"{name}.csv", parse_dates=["date"]) for name in ("AAPL", "0700.HK")]
    frame = pd.concat(part.assign(symbol=symbol) for part, symbol in zip(frames, ["ONE", "TWO"], strict=True))
    frame = frame[frame["date"].between("2015-01-05", "2019-12-31") & (frame["volume"] > 0)].drop(columns="adj_close")
    # On a day that a feed lacks, stock backtrader tries its orders against the old bar once more.
    check_strategy(frame[frame.duplicated("date", keep=False)], strategy)


class Generated(bt.Strategy):
    params = (("seed", 0),)

    def start(self):
        self.random, self.live = np.random.default_rng(self.p.seed), []

    def next(self):
        random = self.random
        self.live = [order for order in self.live if order.alive()]
        if self.live and random.random() < 0.2:
            self.cancel(self.live[random.integers(len(self.live))])
        for _ in range(random.integers(3)):
            data = self.datas[random.integers(len(self.datas))]
            price, limit = (round(data.close[0] * (1 + random.normal(0, 0.02)), 1) for _ in range(2))
            kind = int(random.integers(7))
            terms = {"data": data, "size": int(random.integers(1, 200)), "exectype": kind}
            if kind >= bt.Order.Limit:
                terms |= {
                    "price": price,
                    "valid": dt.timedelta(int(random.integers(1, 9))) if random.random() < 0.6 else None,
                }
            if kind in (bt.Order.StopLimit, bt.Order.StopTrailLimit):
                terms["plimit"] = limit
            if kind >= bt.Order.StopTrail:
                terms |= [{"trailamount": 1.5}, {"trailpercent": 0.0213}][random.integers(2)]
            if random.random() < 0.15:
                exits = {"stopprice": round(price * 0.9, 1), "limitprice": round(price * 1.1, 1)}
                self.live += self.buy_bracket(data=data, size=100, price=price, **exits)
            else:
                self.live.append((self.buy, self.sell)[random.integers(2)](**terms))


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_generated_orders(seed):
    # Coarse prices, so that orders often sit exactly on an open, a high or a low.
    random = np.random.default_rng(seed)
    path = 50 + np.cumsum(random.choice([-6, -4, -3, -1, 1, 3, 4, 6], (2, 60 * 4)), axis=1).reshape(120, 4) / 10
    frame = pd.DataFrame({"open": path[:, 0], "high": path.max(1), "low": path.min(1), "close": path[:, 3]}).round(1)
    frame = frame.assign(date=np.tile(pd.bdate_range("2024-01-01", periods=60), 2), symbol=np.repeat(["A", "B"], 60))
    assert_same(*on_both(frame, Generated, seed=seed))
