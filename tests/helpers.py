"""A few bars in, a result out."""

import backtrader as bt
import numpy as np
import pandas as pd

import tidecast
from tidecast.feeds.bars import load_bars

A, B = "600000.SH", "600001.SH"
FREE = {"commission": 0, "min_commission": 0, "slippage": 0}
NAN = np.nan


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


def trade(frame, scores, strategy="weights", market=None, cash=10_000, **account):
    """With no commission or slippage unless told otherwise."""
    scores = scores_for(frame, scores) if isinstance(scores, dict) else scores
    return tidecast.backtest(
        {
            "data": {"bars": frame, "market": market},
            "model": {"name": "scores", "path": scores},
            "strategy": strategy,
            "account": {**FREE, "cash": cash, **account},
        }
    )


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
