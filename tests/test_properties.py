"""What must hold for any orders on any bars, checked by a ledger of the test's own."""

import datetime as dt

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import NAN, table, trade
from hypothesis import given
from hypothesis import strategies as st

from tidecast import simulate

COSTS = {"commission": 0.001, "min_commission": 5, "slippage": 0.002, "impact": 0.01}


class Anything(bt.Strategy):
    params = (("seed", 0),)

    def start(self):
        self.random = np.random.default_rng(self.p.seed)

    def next(self):
        random = self.random
        for data in (data for data in self.datas if len(data)):
            price, limit = data.close[0] * (1 + random.normal(0, 0.02, 2))
            terms = {"data": data, "size": int(random.choice([30, 100, 250, 2000])), "price": price}
            terms["valid"] = [None, bt.Order.DAY, dt.timedelta(4)][random.integers(3)]
            if random.random() < 0.2:
                self.buy_bracket(stopprice=price * 0.98, limitprice=price * 1.02, **terms)
            for _ in range(random.integers(3)):
                rivals = self.broker.get_orders_open()
                terms |= {"exectype": int(random.integers(7)), "plimit": limit, "trailpercent": 0.02}
                (self.buy, self.sell)[random.integers(2)](
                    oco=rivals[-1] if rivals and random.random() < 0.2 else None, **terms
                )
        value = self.broker.getcash() + self.broker.getvalue(self.datas)
        assert value == pytest.approx(self.broker.getvalue(), abs=0.01)


def market(seed, symbols):
    """With thin volume, and a table that declares some of the dividends."""
    frame = simulate(symbols, 70, seed, signal=0.05).bars
    frame["volume"] = np.ceil(frame["volume"] / 1000)
    splits = (frame["symbol"] == "SIM001.SH") & (frame["date"] >= frame["date"].unique()[30])
    frame.loc[splits, ["open", "high", "low", "close", "pre_close"]] = (frame[splits].select_dtypes(float) / 1.5).round(
        2
    )
    drops = (frame.groupby("symbol")["close"].shift() - frame["pre_close"]).round(2)
    actions = frame.assign(cash=drops)[(drops > 0.02) & (frame["volume"] > 0)][["date", "symbol", "cash"]]
    return frame, actions[:: 1 + seed % 2] if len(actions) else table("date symbol cash")


def check_books(result, frame, cash, rules, shorting):
    fills = result.fills.merge(frame, on=["date", "symbol"])
    fills["shares"] = fills["quantity"] * np.where(fills["side"] == "buy", 1, -1)
    fills["cash"] = -fills["shares"] * fills["price"] - fills["fees"] - fills["slippage"]
    days = result.equity["date"]

    def by_day(column, *tables):
        moves = pd.concat(tables).groupby(["date", "symbol"])[column].sum().unstack()
        return moves.reindex(index=days, columns=frame["symbol"].unique()).astype(float).fillna(0)

    holdings = by_day("shares", fills, result.events).cumsum()
    balance = cash + by_day("cash", fills, result.events).sum(axis=1).cumsum()
    closes = frame[frame["volume"] > 0].pivot(index="date", columns="symbol", values="close").reindex(days).ffill()
    assert result.equity["cash"].to_numpy() == pytest.approx(balance.to_numpy(), abs=0.01)
    assert result.equity["equity"].to_numpy() == pytest.approx(
        (balance + (holdings * closes).sum(axis=1)).to_numpy(), abs=0.01
    )

    assert (fills["price"].between(fills["low"], fills["high"]) & (fills["volume"] > 0)).all()
    assert (result.orders["reason"][result.orders["status"] != "filled"] != "").all()
    if not shorting:
        assert result.equity["cash"].min() >= 0
        assert (holdings >= 0).all(axis=None)
    if rules != "plain":
        assert (fills.groupby(["date", "symbol"])["quantity"].transform("sum") <= fills["volume"] / 10).all()
        assert np.allclose(fills["price"], fills["price"].round(2).where(fills["price"] > 1, fills["price"].round(4)))
    if rules == "cn" and not shorting:
        assert (fills["quantity"][fills["side"] == "buy"] % 100 == 0).all()
        settled = holdings - by_day("shares", fills)
        assert (by_day("quantity", fills[fills["side"] == "sell"]) <= settled).all(axis=None)


SETTINGS = (
    st.integers(0, 10**6),
    st.integers(1, 4),
    st.sampled_from([3000, 1e5, 1e9]),
    st.sampled_from(["cn", "us", "plain"]),
    st.booleans(),
)


@given(*SETTINGS)
def test_any_targets(seed, symbols, cash, rules, shorting):
    (frame, actions), random = market(seed, symbols), np.random.default_rng(seed)
    scores = frame[["date", "symbol"]].assign(score=random.choice([NAN, NAN, 0, 0.2, 0.5, 1.5, -1], len(frame)))
    overlays = {
        "stop_loss": 0.03,
        "trailing_stop": 0.04,
        "take_profit": 0.05,
        "max_weight": 0.6,
        "target_volatility": 0.3,
    }
    strategy = {"name": "weights", **{key: value for key, value in overlays.items() if random.random() < 0.5}}
    compiled, cerebro = (
        trade(
            frame,
            scores,
            strategy,
            rules,
            cash,
            {"actions": actions},
            {"backtrader": {"always": always}},
            shorting=shorting,
            **COSTS,
        )
        for always in (False, True)
    )
    check_books(compiled, frame, cash, rules, shorting)
    for name in ("fills", "orders", "events", "equity"):
        pd.testing.assert_frame_equal(getattr(compiled, name), getattr(cerebro, name), check_exact=True)


@given(*SETTINGS)
def test_any_orders(seed, symbols, cash, rules, shorting):
    (frame, actions), strategy = market(seed, symbols), {"name": Anything, "seed": seed}
    result = trade(frame, {"SIM001.SH": [0]}, strategy, rules, cash, {"actions": actions}, shorting=shorting, **COSTS)
    check_books(result, frame, cash, rules, shorting)
