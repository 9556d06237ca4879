"""The engine's workloads, and how a contestant is timed on one. It needs only NumPy, pandas and backtrader."""

import json
import os
import sys
import time
from collections.abc import Callable

import backtrader as bt
import numpy as np
import pandas as pd

CASH, COMMISSION = 1e9, 0.0003
THRESHOLDS = np.linspace(-1, 1, 1000)


def walks(times: pd.DatetimeIndex, symbols: int, volatility: float, seed: int) -> pd.DataFrame:
    """A row for each time and symbol, with a forecast that changes sign about every tenth bar."""
    random, shape = np.random.default_rng(seed), (len(times), symbols)
    moves = random.normal(0, volatility, (len(times), 2, symbols)) * [[0.3], [1]]
    prices = np.round(200 * np.exp(moves.reshape(-1, symbols).cumsum(axis=0)), 2)
    prices[2::2] += 0.01 * (prices[2::2] == prices[1:-1:2])  # Tidecast distrusts early opens that copy the last close
    opens, closes = prices[::2].ravel(), prices[1::2].ravel()
    scores = pd.DataFrame(random.normal(size=shape)).ewm(alpha=0.05).mean().to_numpy() * 6
    names = [f"{600_000 + number}.SH" for number in range(symbols)]
    keys = {"date": times.repeat(symbols), "symbol": np.tile(names, len(times))}
    ranges = {"high": np.maximum(opens, closes) + 0.05, "low": np.minimum(opens, closes) - 0.05}
    return pd.DataFrame(keys | {"open": opens, **ranges, "close": closes, "volume": 1e10, "score": scores.ravel()})


def workload(name: str, share: float = 1, seed: int = 0) -> pd.DataFrame:
    """W1: one symbol's minute bars. W2: 300 symbols, whose score is a target weight. W3: one symbol's days."""
    count = int({"W1": 200_000, "W2": 2500, "W3": 5000}[name] * share)
    days = pd.bdate_range("2005-01-03", periods=count if name != "W1" else count // 240 + 1)
    if name == "W1":
        minutes = np.r_[571:691, 781:901].astype("timedelta64[m]")
        return walks(pd.DatetimeIndex((days.to_numpy()[:, None] + minutes).ravel()[:count]), 1, 0.001, seed)
    frame = walks(days, 300 if name == "W2" else 1, 0.01, seed)
    if name == "W2":
        best = frame.groupby("date")["score"].rank(ascending=False) <= 30
        frame["score"] = (best * 0.9 / 30).where(frame["date"].isin(days[::5]))
    return frame


class Follow(bt.Strategy):
    """W1."""

    def next(self) -> None:
        if self.data.forecast[0] > 0 and not self.position:
            self.order_target_percent(target=0.9)
        elif self.data.forecast[0] <= 0 and self.position:
            self.close()


class Rebalance(bt.Strategy):
    """W2."""

    def next(self) -> None:
        if len(self) % 5 != 1:
            return
        value = self.broker.getvalue()
        wanted = [data for data in self.datas if data.forecast[0] or self.getposition(data)]
        # Sales first, or stock backtrader would refuse the purchases.
        for data in sorted(wanted, key=lambda data: data.forecast[0] * value > self.broker.getvalue([data])):
            self.order_target_percent(data, data.forecast[0])


def cpu_seconds() -> float:
    """With those of any child processes."""
    return time.process_time() + os.times().children_user + os.times().children_system


def compete(contestants: dict[str, Callable[..., Callable[[], float]]]) -> None:
    """Each takes a workload's name and rows, puts them in the shape that it likes, and returns what is to be timed."""
    contestant, name, *options = sys.argv[1:]
    contestants[contestant](name, workload(name, 0.02), *options)()
    job, times = contestants[contestant](name, workload(name), *options), []
    while len(times) < 20 and sum(times) < 3:
        start = cpu_seconds()
        figure = job()
        times.append(cpu_seconds() - start)
    print(json.dumps([min(times), figure]))
