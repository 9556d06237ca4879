import datetime as dt

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, both_loops, doing, panel_of, rows, script, trade

import tidecast
from tidecast import TidecastError

HOURS = ["10:30", "11:30", "14:00", "15:00"]


def hourly(close, symbol=A, hours=HOURS, **columns):
    stamps = [f"{day:%F} {hour}" for day in pd.bdate_range("2024-01-08", periods=len(close)) for hour in hours]
    return bars(close, symbol, **columns).assign(date=pd.to_datetime(stamps[: len(close)]))


def times(table):
    return table["date"].dt.strftime("%d %H:%M").tolist()


@both_loops
def test_an_order_waits_over_lunch_and_its_shares_until_tomorrow(loop):
    result = trade(hourly([10, 10.1, 10.2, 10.3, 10.4, 10.5]), {A: [NAN, 0.5, 0]}, loop)
    assert times(result.fills) == ["08 14:00", "09 10:30"]
    assert result.orders["reason"].tolist()[1] == "T+1: shares bought today sell tomorrow"


@both_loops
def test_limits_hang_on_the_previous_days_close(loop):
    result = trade(hourly([9.8, 9.9, 10.1, 10, 10.5, 11, 11, 10.9]), {A: [NAN] * 4 + [0.5]}, loop)
    assert rows(result.orders[:1], "status reason") == [("delayed", "at the upper price limit")]
    assert times(result.fills) == ["09 15:00"]


def test_day_and_close_orders_end_with_the_session():
    def orders(self):
        self.buy(size=100, exectype=bt.Order.Close)
        self.buy(size=100, exectype=bt.Order.Limit, price=9.5, valid=bt.Order.DAY)

    result = script(hourly([10, 10.1, 10.2, 10.3, 9.4], open=[10, 10.05, 10.15, 10.25, 9.4]), orders)
    assert rows(result.fills, "price") == [(10.3,)]
    assert (times(result.orders), result.heard) == (["08 15:00"] * 2, ["Completed", "Expired"])


def test_an_unfinished_day_has_no_close():
    assert script(hourly([10] * 6), *[None] * 4, lambda self: self.buy(size=100, exectype=bt.Order.Close)).fills.empty


def test_a_timer_fires_at_its_time():
    strategy = doing(lambda self: None, lambda self: self.add_timer(when=dt.time(11, 30)))
    strategy.notify_timer = lambda self, *args: self.buy(size=100)
    assert times(trade(hourly([10] * 8), {A: [0]}, strategy).fills) == ["08 14:00", "09 14:00"]


def test_a_score_with_only_a_date_is_known_when_that_day_ends():
    scores = pd.DataFrame({"date": ["2024-01-08"], "score": [0.5]})
    assert times(trade(hourly([10] * 6), scores).fills) == ["09 10:30"]


def test_money_is_measured_by_the_day():
    close = np.repeat(100 * np.cumprod([1, 1.01, 0.99, 1.02, 1]), 4) + np.tile([3, -9, 1, 0], 5)
    frame = hourly(close, "X_1", open=np.append([100] * 4 + [100.000001], close[5:]))
    summary = trade(frame, {"X_1": [NAN] * 3 + [1]}, cash=1e9).summary
    assert [summary["sharpe"], summary["benchmark"]["sharpe"]] == pytest.approx([6.148] * 2, abs=5e-4)
    assert summary["max_drawdown"] == pytest.approx(1 - 90.99 / 104, abs=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        "datetime,close\n2024-01-08 09:35:00,10\n2024-01-08 13:05:00,11",
        "date,time,close\n2024-01-08,09:35,10\n2024-01-08,13:05,11",
        "date,time,close\n20240108,935,10\n20240108,1305,11",
        "date,time,close\n2024-01-08,20240108093500000,10\n2024-01-08,20240108130500000,11",
        "time,close\n2024-01-08T01:35:00Z,10\n2024-01-08T05:05:00Z,11",
        "time,close\n2024-01-08 09:35:00+08:00,10\n2024-01-08 13:05:00+08:00,11",
        "time,close\n2024/1/8 9:35 AM,10\n2024/1/8 12:00 PM,99\n2024/1/8 1:05 PM,11",
        "time,close\n202401080935,10\n202401081305,11\n202401081530,99",
    ],
)
def test_times_as_people_write_them(tmp_path, content):
    (tmp_path / f"{A}.csv").write_text(content)
    panel = panel_of(tmp_path / f"{A}.csv")
    assert panel.dates.astype(str).tolist() == ["2024-01-08T09:35:00", "2024-01-08T13:05:00"]


@pytest.mark.parametrize("other", [bars([10] * 3, B), hourly([10] * 4, B, ["10:00", "10:30"])])
def test_bars_of_two_lengths_are_refused(other):
    with pytest.raises(TidecastError, match="bars of one length"):
        panel_of([hourly([10] * 8), other])


@pytest.mark.parametrize("name", ["600977.SH_5min.csv", "601658.SH_1min.csv"])
def test_real_minute_bars_keep_t_plus_one_and_give_no_verdict_from_a_few_weeks(real_data, name):
    data = {"bars": real_data / "prices" / "minute" / name, "end": "2024-12-31" if "5min" in name else "2021-07-20"}
    result = tidecast.backtest({"data": data, "model": "ridge", "account": {"cash": 1e5}})
    by_day = result.fills.pivot_table("quantity", result.fills["date"].dt.date, "side", "sum", fill_value=0)
    held_overnight = (by_day["buy"] - by_day["sell"]).cumsum().shift(fill_value=0)
    assert len(result.fills) > 30
    assert (by_day["sell"] <= held_overnight).all()
    assert result.verdict == "too-little-data"
