"""For the tests of paper accounts."""

import sqlite3
from contextlib import closing
from pathlib import Path

import backtrader as bt
import numpy as np
import pandas as pd
from helpers import FREE, scores_for

import tidecast as tc
from tidecast.market import calendar


def config_for(frame, scores, strategy="weights", data=None, **account):
    model = {"name": "scores", "path": scores_for(frame, scores)}
    money = {**FREE, "cash": 10_000, **account}
    return {"data": {"bars": frame, **(data or {})}, "model": model, "strategy": strategy, "account": money}


def sessions(start, count):
    days = calendar.sessions("cn")
    return pd.to_datetime(days[days >= np.datetime64(start)][:count])


def market(symbols, days, seed=1):
    """On real sessions: bars, with a late listing and a long suspension; scored headlines; dividends paid late."""
    made, dates = tc.simulate(symbols, days, seed).bars, sessions("2021-01-04", days + 5)
    day, number = made["date"].rank(method="dense").astype(int) - 1, made["symbol"].str[3:6].astype(int)
    frame = made.assign(date=dates[day], symbol=(600_000 + number).astype(str) + ".SH")
    frame = frame[
        ~((number == 1) & (day < 0.8 * days)) & ~((number == 2) & day.between(0.3 * days, 0.75 * days))
    ].copy()
    before = frame.groupby("symbol")["close"].shift()
    frame["pre_close"] = frame["pre_close"].where(
        made.groupby("symbol")["close"].shift()[frame.index] == before, before
    )
    cash = (before - frame["pre_close"]).round(2)
    actions = frame[cash > 0].assign(cash=cash, ex_date=frame["date"], pay_date=frame["date"] + pd.Timedelta(days=9))
    news = (
        frame.assign(score=np.sign(frame.groupby("symbol")["open"].pct_change().shift(-2)))
        .dropna()
        .sample(frac=0.15, random_state=0)
    )
    hours = pd.to_timedelta(np.random.default_rng(seed).integers(10, 40, len(news)), unit="h")
    news = news.assign(time=news["date"] + hours, text="Story " + news.index.astype(str))
    news.loc[news.index[::7], "symbol"] = ""
    return frame, news[["time", "symbol", "text", "score"]], actions[["symbol", "ex_date", "cash", "pay_date"]]


class Restless(bt.Strategy):
    """Its state is in indicators, counters and live orders."""

    def __init__(self):
        self.averages = {data: bt.ind.EMA(data.close, period=10) for data in self.datas}
        self.entries, self.losses = {}, 0

    def notify_trade(self, trade):
        self.losses += trade.isclosed and trade.pnlcomm < 0

    def next(self):
        for data, average in self.averages.items():
            entry, size = self.entries.get(data), 100 * (2 + self.losses % 5)
            if not len(data) or self.getposition(data):
                continue
            if entry and entry.alive():
                len(self) % 3 or self.cancel(entry)
            elif data.forecast[0] > 0 and data.close[0] > 0.98 * average[0]:
                price, until = data.close[0], data.datetime.date() + pd.Timedelta(days=4)
                terms = {"price": 0.995 * price, "stopprice": 0.97 * price, "limitprice": 1.03 * price, "valid": until}
                self.entries[data] = self.buy_bracket(
                    data, size, **terms, stopargs={"valid": None}, limitargs={"valid": None}
                )[0]


def query(statement, account="account"):
    with closing(sqlite3.connect(Path(account) / "journal.sqlite")) as connection:
        return connection.execute(statement).fetchall()


def fills_of(account="account"):
    statement = 'SELECT time, symbol, shares / 1e6, price, fees / 1e4, "order" FROM entries WHERE side AND shares'
    return pd.DataFrame(query(statement, account), columns=["time", "symbol", "shares", "price", "fees", "order"])


def assert_same_trades(account, result, least=20):
    ours, theirs = fills_of(account), result.fills
    assert len(theirs) >= least
    expected = theirs.assign(time=theirs["date"], shares=theirs["quantity"] * np.where(theirs["side"] == "buy", 1, -1))
    assert (
        ours.assign(time=pd.to_datetime(ours["time"])).to_numpy().tolist() == expected[ours.columns].to_numpy().tolist()
    )
    equity = query("SELECT cash / 1e4, equity / 1e4 FROM steps ORDER BY time", account)
    assert equity == list(result.equity[["cash", "equity"]].itertuples(index=False, name=None))
