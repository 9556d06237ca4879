"""A few bars in, a result out."""

from pathlib import Path

import backtrader as bt
import numpy as np
import pandas as pd
import pytest

import tidecast
from tidecast.feeds.bars import load_bars

A, B = "600000.SH", "600001.SH"
FREE = {"commission": 0, "min_commission": 0, "slippage": 0}
NAN = np.nan
FILL = "side quantity price"
ROOT = Path(__file__).parent.parent


def bars(close, symbol=A, start="2024-01-08", **columns):
    """On weekdays. Each bar opens at its close unless told otherwise."""
    dates = pd.bdate_range(start, periods=len(close))
    return pd.DataFrame({"date": dates, "symbol": symbol, "open": close, "close": close, "volume": 1e6, **columns})


def panel_of(frame, **data):
    return load_bars(tidecast.Data(bars=frame, **data))


def scores_for(frame, by_symbol):
    """Lists of scores, from the first date of `frame`."""
    dates = sorted(set(frame["date"]))
    rows = [(day, symbol, score) for symbol in by_symbol for day, score in zip(dates, by_symbol[symbol], strict=False)]
    return pd.DataFrame(rows, columns=["date", "symbol", "score"])


def candles(*prices, symbol=A, start="2024-01-08", **columns):
    """Each bar as (open, high, low, close), or as one price."""
    opens, highs, lows, closes = np.array([np.broadcast_to(bar, 4) for bar in prices], float).T
    return bars(closes, symbol, start, open=opens, high=highs, low=lows, **columns)


def trade(frame, scores, strategy="weights", market=None, cash=10_000, data=None, sections=None, **account):
    """With no commission or slippage unless told otherwise."""
    scores = scores_for(frame, scores) if isinstance(scores, dict) else scores
    return tidecast.backtest(
        {
            "data": {"bars": frame, "market": market, **(data or {})},
            "model": {"name": "scores", "path": scores},
            "strategy": strategy,
            "account": {**FREE, "cash": cash, **account},
            **(sections or {}),
        }
    )


def doing(step, build=lambda self: None):
    return type("Scripted", (bt.Strategy,), {"next": step, "__init__": build})


def script(frame, *steps, **settings):
    """Runs a backtrader strategy that takes one step a bar. The result also has what it `heard` of its orders."""
    heard = []

    def step(self):
        if len(self) <= len(steps) and steps[len(self) - 1]:
            steps[len(self) - 1](self)

    strategy = doing(step)
    strategy.notify_order = lambda self, order: order.status > order.Accepted and heard.append(order.getstatusname())
    result = trade(frame, {frame["symbol"].iloc[0]: [0]}, strategy, **settings)
    vars(result)["heard"] = heard
    return result


def table(columns, *values):
    return pd.DataFrame(values, columns=columns.split())


def rows(table, columns):
    return [tuple(row) for row in table[columns.split()].itertuples(index=False)]


def random_walk(seed, days=700, carry=0.0, symbol="WALK_1"):
    """One symbol, whose daily move carries over `carry` of the last."""
    random = np.random.default_rng(seed)
    moves = random.normal(0, 0.015, days)
    for day in range(1, days):
        moves[day] += carry * moves[day - 1]
    gaps = random.normal(0, 0.003, days)
    close = 100 * np.cumprod((1 + gaps) * (1 + moves))
    return bars(close, symbol, "2015-01-05", open=close / (1 + moves))


class TargetWeights(bt.Strategy):
    """The `weights` strategy, as a backtrader user would write it."""

    def next(self):
        for data in self.datas:
            if not np.isnan(data.forecast[0]):
                self.order_target_percent(data, data.forecast[0])


both_loops = pytest.mark.parametrize("loop", ["weights", TargetWeights])


def examples_of(count, length=5, features=3, device="cpu"):
    random = np.random.default_rng(0)
    table = random.standard_normal((count + length, features)).astype("f4")
    ends = np.arange(count) + length - 1
    labels = table[ends, 0] + table[ends - 1, 1] + 0.5
    return tidecast.Examples(tidecast.Windows(table, ends, length, device), labels, np.arange(count), gap=2)
