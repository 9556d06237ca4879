"""`tidecast.backtest` against stock backtrader, from DataFrames in memory to the final equity."""

import time
from typing import Any

import backtrader as bt
import numpy as np
import pandas as pd

import tidecast

CASH, COMMISSION = 10_000_000, 0.0003


class ScoredFeed(bt.feeds.PandasData):
    lines = ("forecast",)
    params = (("forecast", "score"),)


class TargetWeights(bt.Strategy):
    def next(self) -> None:
        value = self.broker.getvalue()
        scored = [data for data in self.datas if not np.isnan(data.forecast[0])]
        # Sales first, or stock backtrader would refuse the purchases.
        for data in sorted(scored, key=lambda data: data.forecast[0] * value > self.broker.getvalue([data])):
            self.order_target_percent(data, data.forecast[0])


def workload(symbols: int, days: int, held: int) -> pd.DataFrame:
    """Random walks; every fifth day, new weights for `held` symbols picked at random."""
    random = np.random.default_rng(0)
    prices = 50 * np.exp(np.cumsum(random.normal(0, 0.005, (2 * days, symbols)), axis=0))
    scores = np.full((days, symbols), np.nan)
    ranks = random.random((days // 5, symbols + 1)).argsort(axis=1)[:, :symbols]
    scores[::5] = np.where(ranks < held, 0.8 / held, 0)
    names = [f"S_{number:03}" for number in range(symbols)]
    index = pd.MultiIndex.from_product([pd.bdate_range("1950-01-02", periods=days), names], names=["date", "symbol"])
    frame = pd.DataFrame({"open": prices[::2].ravel(), "close": prices[1::2].ravel(), "score": scores.ravel()}, index)
    return frame.assign(high=frame[["open", "close"]].max(axis=1), low=frame[["open", "close"]].min(axis=1))


def stock_backtrader(frame: pd.DataFrame) -> float:
    cerebro = bt.Cerebro(stdstats=False)
    for _, bars in frame.groupby("symbol"):
        cerebro.adddata(ScoredFeed(dataname=bars.droplevel("symbol")))
    cerebro.addstrategy(TargetWeights)
    cerebro.broker.setcash(CASH)
    cerebro.broker.setcommission(COMMISSION)
    cerebro.run()
    return cerebro.broker.getvalue()


def ours(frame: pd.DataFrame, strategy: Any) -> float:
    account = tidecast.Account(cash=CASH, commission=COMMISSION, min_commission=0, slippage=0)
    config = {"data": {"bars": frame}, "model": tidecast.Scores(path=frame), "strategy": strategy, "account": account}
    return tidecast.backtest(config).summary["final_equity"]


def main() -> None:
    routes = {
        "stock backtrader": stock_backtrader,
        "backtrader.Strategy": lambda frame: ours(frame, TargetWeights),
        "built-in strategy": lambda frame: ours(frame, "weights"),
    }
    for route in routes.values():
        route(workload(2, 10, 1))
    for symbols, days, held in [(1, 20_000, 1), (300, 2_500, 30)]:
        print(f"{symbols} x {days:,} bars")
        frame, results = workload(symbols, days, held), []
        for name, route in routes.items():
            start = time.process_time()
            results.append((route(frame), time.process_time() - start))
            (expected, slow), (equity, seconds) = results[0], results[-1]
            print(f"  {name:20} {seconds:6.2f} s  {slow / seconds:6.1f}x  final equity {equity:,.2f}")
            assert abs(equity / expected - 1) < 1e-5, "the equities differ, so this was not the same work"


if __name__ == "__main__":
    main()
