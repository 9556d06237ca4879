"""The feed and the broker in a user's own Cerebro, and Cerebro's parts in a config."""

import json

import backtrader as bt
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, doing, rows, trade

import tidecast
from tidecast import TidecastError, simulate


def cerebro_on(frame, config=None, **options):
    cerebro = bt.Cerebro(**options)
    cerebro.broker = tidecast.make_broker({"data": {"bars": frame}, **(config or {})})
    for symbol in cerebro.broker.symbols:
        cerebro.adddata(tidecast.Feed(cerebro.broker, symbol))
    return cerebro


class BuyOn(bt.Strategy):
    params = (("bar", 1),)

    def next(self):
        if len(self) == self.p.bar:
            self.buy()


def test_a_script_keeps_its_cash_sizer_observers_and_analyzers():
    cerebro = cerebro_on(bars([10, 10.2, 11]), {"account": {"min_commission": 0, "slippage": 0}})
    cerebro.broker.setcash(10_000)
    cerebro.broker.setcommission(commission=0.001)
    cerebro.addsizer(bt.sizers.AllInSizer)
    cerebro.addstrategy(BuyOn)
    analyzers = {
        kind for kind in vars(bt.analyzers).values() if isinstance(kind, type) and issubclass(kind, bt.Analyzer)
    }
    for analyzer in analyzers - {bt.analyzers.VWR, bt.analyzers.Calmar}:
        cerebro.addanalyzer(analyzer)
    for _ in range(2):
        (strategy,) = cerebro.run()
        assert cerebro.broker.getvalue() == pytest.approx(10_000 + 900 * 0.8 - 9.18 - 0.09)
    assert list(strategy.analyzers.transactions.get_analysis().values()) == [[[900, 10.2, 0, A, -9180]]]
    assert rows(cerebro.broker.statement().orders, "status reason") == [("cut", "not enough cash")]


class FinalValue(bt.Analyzer):
    def stop(self):
        self.rets["value"] = self.strategy.broker.getvalue()


@pytest.mark.parametrize("maxcpus", [1, 2])
def test_optstrategy(maxcpus):
    cerebro = cerebro_on(
        bars([10, 11, 13, 17], "X_1"), {"account": {"cash": 100, "commission": 0, "min_commission": 0, "slippage": 0}}
    )
    cerebro.optstrategy(BuyOn, bar=[1, 2])
    cerebro.addanalyzer(FinalValue)
    assert [run.analyzers[0].rets["value"] for (run,) in cerebro.run(maxcpus=maxcpus)] == [106, 104]


def test_a_default_cerebro_cannot_read_ahead():
    cerebro = cerebro_on(bars([10, 11, 99]))
    cerebro.addstrategy(doing(lambda self: self.data.close[1]))
    with pytest.raises(IndexError, match="future"):
        cerebro.run()


def test_a_resampled_feed_shows_only_finished_weeks():
    seen, cerebro = [], cerebro_on(bars(list(range(10, 22)), "X_1"))
    cerebro.resampledata(cerebro.datas[0], timeframe=bt.TimeFrame.Weeks)
    cerebro.addstrategy(doing(lambda self: seen.append((self.data.close[0], self.data1.close[0]))))
    cerebro.run()
    assert seen[:6] == [(15, 14), (16, 14), (17, 14), (18, 14), (19, 14), (20, 19)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda cerebro: cerebro.adddata(bt.feeds.PandasData(dataname=bars([1]).set_index("date"))),
            "only its own feeds",
        ),
        (lambda cerebro: cerebro.setbroker(bt.brokers.BackBroker()), "needs the broker that it was made from"),
        (lambda cerebro: cerebro.datas[0].addfilter(bt.filters.HeikinAshi), "takes no filter"),
        (lambda cerebro: cerebro.broker.setcommission(commission=2, margin=2000, mult=10), "rules decide"),
        (lambda cerebro: cerebro.run(cheat_on_open=True), "rules decide"),
        (lambda cerebro: cerebro.run(exactbars=1), "exactbars"),
        (lambda cerebro: tidecast.Feed(cerebro.broker, "600001"), "Did you mean 600000.SH"),
    ],
)
def test_what_is_not_supported_fails_loudly(change, message):
    cerebro = cerebro_on(bars([10, 11]))
    with pytest.raises(TidecastError, match=message):
        change(cerebro), cerebro.run()


def test_one_late_listing_does_not_silence_next():
    seen = []

    def step(self):
        seen.append(len(self) == self.data.buflen())
        if len(self) == 1:
            self.buy(size=100)

    frame = pd.concat([bars([10] * 6, A), bars([20] * 2, B, "2024-01-12")])
    cerebro = cerebro_on(frame)
    cerebro.addstrategy(doing(step, lambda self: bt.ind.SMA(self.data1, period=2)))
    cerebro.run()
    statement = cerebro.broker.statement()
    assert (seen, len(statement.equity), statement.fills["date"].dt.day.tolist()) == ([False] * 5 + [True], 6, [9])


@pytest.mark.parametrize(
    "strategy",
    [
        tidecast.Threshold(band=0.0005, stop_loss=0.05),
        tidecast.TopK(k=3, drop=1, target_volatility=0.1),
        tidecast.LongShort(k=2, trailing_stop=0.1),
        tidecast.Weights(),
        tidecast.BuyAndHold(take_profit=0.3),
        tidecast.CostAware(k=3, max_weight=0.3),
    ],
    ids=lambda strategy: strategy.name,
)
def test_every_built_in_strategy_has_the_same_fills_under_cerebro(strategy):
    frame = simulate(10, 300, seed=1).bars
    frame = frame[~frame["date"].isin(frame["date"].unique()[100:103])].assign(
        symbol=frame["symbol"].str.replace("SIM", "600")
    )
    scores = frame[["date", "symbol"]].assign(score=frame.groupby("symbol")["close"].pct_change(10) / 10)
    config = {"data": {"bars": frame}, "model": tidecast.Scores(path=scores), "account": {"shorting": True}}
    expected = tidecast.backtest({**config, "strategy": strategy})

    cerebro = cerebro_on(frame, config)
    cerebro.addstrategy(tidecast.Targets, follow=strategy)
    cerebro.addanalyzer(bt.analyzers.TradeAnalyzer)
    (ran,) = cerebro.run()
    assert len(expected.fills) > 10
    pd.testing.assert_frame_equal(cerebro.broker.statement().fills, expected.fills, check_exact=True)
    assert {
        data._name: held.size for data, held in ran.positions.items() if held
    } == cerebro.broker.statement().holdings
    assert ran.analyzers[0].get_analysis().total.closed > 0


def test_a_config_names_a_sizer_and_analyzers(tmp_path):
    parts = {
        "sizer": {"name": "FixedSize", "stake": 300},
        "analyzers": ["DrawDown", "AnnualReturn", {"name": "TimeReturn", "timeframe": "Months"}, FinalValue],
    }
    result = trade(bars([10, 10, 9], "X_1"), {"X_1": [0]}, BuyOn, sections={"backtrader": parts})
    folder = result.save(tmp_path / "run")
    found = json.loads((folder / "analyzers.json").read_text())
    assert (found["drawdown"]["max"]["moneydown"], found["finalvalue"]) == (300, {"value": 9700})
    assert [*found["annualreturn"].values(), *found["timereturn"].values()] == pytest.approx([-0.03] * 2)
    assert tidecast.backtest(folder / "config.toml").analyzers == found
    with pytest.raises(TidecastError, match="Did you mean SharpeRatio"):
        trade(bars([10, 10]), {A: [0]}, sections={"backtrader": {"analyzers": ["sharpratio"]}})


def test_a_split_that_raw_prices_do_not_tell_of_is_refused():
    frame = bars([10, 10, 5, 5]).assign(amount=lambda rows: rows["close"] * rows["volume"])
    with pytest.raises(TidecastError, match="as if by a split"):
        cerebro_on(frame)


def test_news_needs_no_model():
    news = pd.DataFrame({"time": ["2024-01-09 10:00"], "symbol": A, "text": "A story", "score": 0.5})
    cerebro = cerebro_on(bars([10, 10, 10, 10]), {"news": {"files": news}})
    cerebro.run()
    assert list(cerebro.datas[0].sentiment.get(size=4)) == pytest.approx([NAN, 0.5, NAN, NAN], nan_ok=True)
