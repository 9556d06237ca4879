"""A paper account, a step at a time."""

import gc
import json
import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from accounts import Restless, assert_same_trades, config_for, fills_of, market, query, sessions
from helpers import NAN, A, B, bars, candles, doing, rows, scores_for, table
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import tidecast as tc
from tidecast.cli import app
from tidecast.workflows.paper.corrections import record_fill
from tidecast.workflows.paper.daily import paper_step

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def evening(day):
    return datetime.fromisoformat(f"{str(day)[:10]} 18:00")


def daily(config, days=None, account="account"):
    """Each step is a restart."""
    return [
        paper_step(config, account, now=evening(day)) for day in days or sorted(set(config["data"]["bars"]["date"]))
    ]


def cash():
    return query("SELECT cash / 1e4 FROM steps ORDER BY time DESC")[0][0]


def test_a_trailing_stop_survives_a_restart():
    frame = candles(10.1, (10, 12, 10, 12), (11.5, 11.5, 10.7, 10.7), 10, symbol="AAPL")
    config = config_for(frame, {"AAPL": [0.505]}, {"name": "weights", "trailing_stop": 0.1})
    _, second = daily(config, frame["date"][:2].tolist())
    assert (second.latest.cash, second.latest.orders[0]["price"]) == (5000, 10.8)
    daily(config, frame["date"][2:].tolist())
    assert rows(fills_of(), "shares price") == [(500, 10), (-500, 10.8)]


def test_a_resting_stop_survives_a_restart():
    def act(self):
        if len(self) < 3:
            self.buy(size=100) if len(self) == 1 else self.sell(size=100, exectype=bt.Order.Stop, price=9)

    daily(config_for(candles(10, 10, 9.6, (9.5, 9.5, 8.8, 9), 8.5), {A: [0]}, doing(act)))
    assert rows(fills_of(), "shares price") == [(100, 10), (-100, 9)]


def test_signals_in_the_warm_up_place_no_orders():
    (only,) = daily(config_for(bars([10] * 4), {A: [1, 1, 1, NAN]}), ["2024-01-11"])
    assert (only.latest.orders, query("SELECT * FROM orders")) == ([], [])


class Average:
    value, last = None, []

    def decide(self, forecasts, holdings, state):
        self.value = state.prices[0] if self.value is None else (self.value + state.prices[0]) / 2
        Average.last[:] = [self.value]


def test_a_strategys_own_average_is_the_same_after_restarts():
    config, seen = config_for(bars([10, 20, 30, 40], "AAPL"), {"AAPL": [0]}, Average), []
    daily(config)
    seen += Average.last

    def average(self):
        self.value = (getattr(self, "value", self.data.close[0]) + self.data.close[0]) / 2
        seen[1:] = [self.value]

    daily(config | {"strategy": doing(average)}, account="other")
    assert seen == [31.25, 31.25]


def test_an_order_waits_out_a_holiday_and_a_rerun_changes_nothing():
    frame = pd.concat([bars([10, 10], start="2024-02-07"), bars([10.2], start="2024-02-19")])
    config = config_for(frame, {A: [NAN, 0.5]})
    first, *holiday = daily(config, list(pd.date_range("2024-02-08", "2024-02-18")))
    before = Path("account/journal.sqlite").read_bytes()
    assert all(each.latest == first.latest and not each.decisions and not each.late for each in holiday)
    daily(config, ["2024-02-18"])
    assert Path("account/journal.sqlite").read_bytes() == before
    daily(config, ["2024-02-19"])
    assert rows(fills_of(), "time shares price") == [("2024-02-19", 500, 10.2)]


def test_the_orders_as_a_person_needs_them():
    names = table("symbol name", (A, "=浦发银行"), (B, "邯郸钢铁"))
    frame = pd.concat([bars([10.35], A), bars([20], B)])
    config = config_for(frame, {A: [1], B: [0]}, data={"instruments": names}, cash=700, holdings={"600001": 500})
    config["account"] |= {"commission": 0.00025, "min_commission": 5}
    daily(config)
    orders = pd.read_csv("account/next_orders.csv")
    assert rows(orders, "symbol name side quantity reference lower_limit upper_limit fees") == [
        (B, "邯郸钢铁", "sell", 500, 20, 18, 22, 10.1),
        (A, "'=浦发银行", "buy", 1000, 10.35, 9.32, 11.39, 5.1),
    ]
    assert orders["reason"][1] == "forecast +1; target 100.0%"


def test_many_missing_symbols_are_late_and_a_forming_bar_is_not_traded():
    frame = pd.concat([bars([10] * 3, f"{600_000 + number}.SH") for number in range(10)])
    partial = frame[(frame["date"] < "2024-01-09") | (frame["symbol"] < "600008")]
    config, cut = (config_for(each, {A: [0.5, 0]}) for each in (frame, partial))
    daily(config, ["2024-01-08"])
    assert "lacks 2 of 10" in daily(cut, ["2024-01-09"])[0].late
    assert not paper_step(config, "account", now=datetime(2024, 1, 9, 14, 59)).decisions
    assert fills_of().empty
    assert len(paper_step(cut, "account", now=evening("2024-01-09"), accept_missing=True).decisions) == 1
    assert "2024-01-11 are due" in daily(cut, ["2024-01-11"])[0].late


def test_a_revision_is_reported_and_past_fills_stand():
    daily(config_for(bars([10, 10, 10]), {A: [0.5]}))
    (later,) = daily(config_for(bars([10, 10.5, 10, 10]), {A: [0.5]}), ["2024-01-11"])
    assert "revised past bars, most lately those of 600000.SH on 2024-01-09" in later.notices[0]
    assert (rows(fills_of(), "shares price"), later.latest.equity) == ([(500, 10)], 9999.95)


def test_a_file_that_is_adjusted_anew_for_a_split_makes_no_loss():
    daily(config_for(bars([100, 100, 104], "AAPL"), {"AAPL": [0.5]}))
    steps = daily(config_for(bars([25, 25, 26, 27, 28], "AAPL"), {"AAPL": [0.5]}), ["2024-01-11", "2024-01-12"])
    assert [(each.latest.equity, len(each.notices)) for each in steps] == [(10_400, 1), (10_600, 0)]
    assert "booked as +150 shares" in steps[0].notices[0]


def test_an_edit_counts_from_the_next_step_and_rewrites_nothing():
    frame = bars([10] * 5)
    daily(config_for(frame, {A: [0.5]}), frame["date"][:2].tolist())
    before = query("SELECT * FROM entries")
    seller = doing(lambda self: self.position and self.close())
    daily(config_for(frame, {A: [0.5]}, seller, commission=0.01), frame["date"][2:].tolist())
    assert query("SELECT * FROM entries")[: len(before)] == before
    assert rows(fills_of(), "time shares fees") == [("2024-01-09", 500, 0.05), ("2024-01-11", -500, 52.55)]


@pytest.mark.parametrize("strategy", ["weights", doing(lambda self: len(self) == 1 and self.buy(size=500))])
@pytest.mark.parametrize("day", [1, 2])
def test_a_recorded_fill_corrects_the_simulated_one(day, strategy):
    frame = bars([10] * 4)
    config = config_for(frame, {A: [0.5]}, strategy, slippage=0.001)
    daily(config, frame["date"][:day].tolist())
    record_fill("account", 1, 400, 10.05, fees=3)
    daily(config, frame["date"][day:3].tolist())
    assert (cash(), query("SELECT SUM(shares) / 1e6 FROM entries")) == (10_000 - 4020 - 3, [(400,)])
    (books,) = query("SELECT value FROM facts WHERE key = 'books'")[0]
    assert json.loads(books)["positions"][A]["price"] == pytest.approx(10.05)
    record_fill("account", 1, 400, 100.5)
    record_fill("account", 1, 0)
    assert "far from the market's" in daily(config, ["2024-01-11"])[0].notices[0]
    assert (cash(), len(fills_of())) == (10_000, 1)
    with pytest.raises(tc.TidecastError, match="no order 7"):
        record_fill("account", 7, 100, 10)


def test_orders_are_provisional_until_the_news_is_in():
    config = config_for(bars([10] * 3, start="2024-01-05"), {A: [0, 0]}, "threshold")
    config["news"] = {"files": table("time symbol text score", ("2024-01-09 07:00", A, "Up", 1)), "weight": 1}
    times = ("2024-01-08 18:00", "2024-01-09 08:00", "2024-01-09 09:05")
    steps = [paper_step(config, "account", now=datetime.fromisoformat(time)).latest for time in times]
    assert [(each.delivery, len(each.orders)) for each in steps] == [
        ("provisional", 0),
        ("provisional", 1),
        ("sent", 1),
    ]
    assert len(query("SELECT * FROM orders")) == 1


class Fragile(tc.Model):
    window: int = 1

    def fit(self, examples, training, seed):
        assert len(examples) < 30, "too much"
        return tc.Fit({"slope": np.array([0.1])})

    def predict(self, weights, windows):
        return weights["slope"] * windows.batch()[:, -1, 0]


def test_retraining_that_fails_keeps_the_last_model_and_says_so():
    frame = bars(10 + np.sin(np.arange(50)) / 3).assign(date=sessions("2024-01-02", 50))
    config = {"data": {"bars": frame}, "model": Fragile, "training": {"test_start": "2024-02-01", "refit": "monthly"}}
    _, march = daily(config, ["2024-02-28", "2024-03-04"])
    assert "Retraining failed in 2024-03, so the last model is kept" in march.notices[0]
    assert query("SELECT DISTINCT trained_until FROM steps") == [("2024-01-31",)]


BARS, NEWS, ACTIONS = market(6, 330)
DAYS = sorted(set(BARS["date"]))[230:]
STRATEGIES = [
    {"name": "top-k", "k": 2, "drop": 1, "trailing_stop": 0.03, "take_profit": 0.05},
    {"name": "threshold", "target_volatility": 0.1, "volatility_window": 20},
    Restless,
]


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=2, phases=[Phase.generate])
@given(st.sets(st.sampled_from(DAYS), min_size=3, max_size=8), st.sampled_from(["shift", "feature"]))
def test_with_any_days_off_it_trades_as_the_backtest_does(strategy, tmp_path_factory, days, fusion):
    config = {
        "data": {"bars": BARS, "actions": ACTIONS},
        "model": {"name": "ridge", "window": 3, "alpha": 10},
        "training": {"test_start": DAYS[0], "refit": "quarterly"},
        "news": {"files": NEWS, "fusion": fusion},
        "strategy": strategy,
    }
    account = tmp_path_factory.mktemp("account")
    daily(config, sorted({DAYS[0], *days, DAYS[-1]}), account)
    assert_same_trades(account, tc.backtest(config))
    assert query("SELECT 1 FROM steps WHERE delivery = 'never sent'", account)


def test_minute_bars_trade_as_the_backtest_does(real_data):
    config = {
        "data": {"bars": real_data / "prices" / "minute" / "600977.SH_5min.csv", "end": "2024-07-26"},
        "model": {"name": "ridge", "window": 3},
        "training": {"test_start": "2024-07-22"},
        "strategy": {"name": "threshold", "stop_loss": 0.01},
    }
    for now in ("2024-07-22 09:35", "2024-07-23 11:02", "2024-07-26 15:01"):
        paper_step(config, "account", now=datetime.fromisoformat(now))
    assert_same_trades("account", tc.backtest(config), least=3)


@pytest.fixture
def phone():
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/SECRET", heard
        server.shutdown()


def test_cron(phone):
    url, heard = phone
    frame = bars([10] * 4)
    frame.to_csv("bars.csv", index=False)
    scores_for(frame, {A: [0.5]}).to_csv("scores.csv", index=False)
    sections = (
        '[data]\nbars = "bars.csv"\n[model]\nname = "scores"\npath = "scores.csv"\n[strategy]\nname = "weights"\n'
    )
    Path("config.toml").write_text(f'{sections}[paper]\nnotify = "{url}"')

    def run(day, *more):
        return CliRunner().invoke(app, ["paper", "step", "--now", f"2024-01-{day}", *more], catch_exceptions=False)

    results = [run("08"), run("08"), run("11"), run("12"), run("13", "--set", "data.bars=gone.csv")]
    assert [result.exit_code for result in results] == [0, 0, 0, 75, 1]
    assert "#1 BUY 50,000 600000.SH: market, last 10.00, limits 9.00 to 11.00" in results[0].output
    assert "Caught up on 2 decisions" in results[2].output
    assert [text[:9] for text in heard] == ["1 order a", "No orders", "Data late", "Failed: N"]
    assert not any(b"SECRET" in path.read_bytes() for path in Path("account").iterdir())


def test_a_later_format_is_refused_untouched():
    config = config_for(bars([10, 10]), {A: [1]})
    daily(config, ["2024-01-08"])
    with closing(sqlite3.connect("account/journal.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    before = Path("account/journal.sqlite").read_bytes()
    with pytest.raises(tc.TidecastError, match="later Tidecast"):
        daily(config)
    assert Path("account/journal.sqlite").read_bytes() == before


def test_a_version_1_account_opens_whole_and_goes_on():
    shutil.copytree(Path(__file__).parent / "stored" / "account-v1", "account")
    frame = bars([10, 10.5, 11, 11.5, 12], open=[10, 10.2, 10.8, 11.2, 11.8])
    before = query("SELECT * FROM entries")
    assert (rows(fills_of(), "time shares price"), cash()) == ([("2024-01-09", 500, 10.2)], 4899.95)
    assert query("SELECT text, score FROM headlines") == [("业绩大增", 1)]
    (last,) = daily(config_for(frame, {A: [NAN, NAN, NAN, 0]}), ["2024-01-12"])
    assert query("SELECT * FROM entries")[: len(before)] == before
    assert last.latest.equity == pytest.approx(4899.95 + 5900 - 2.95 - 0.06)


def test_memory_stays_flat_over_a_hundred_refits():
    frame = tc.simulate(symbols=1, days=850).bars.assign(date=pd.date_range("2008-01-04", periods=850, freq="7D"))
    training = {"test_start": frame["date"][150], "refit": "monthly"}
    config, counts = {"data": {"bars": frame}, "model": {"name": "ridge", "window": 2}, "training": training}, []
    for number, _ in enumerate(tc.paper_run(config, "account", replay=True)):
        if number // 50 in (4, 13):  # libraries' caches rise and fall, so the least of fifty steps counts
            gc.collect()
            counts.append(sys.getallocatedblocks())
    assert query("SELECT COUNT(DISTINCT trained_until) FROM steps")[0][0] >= 99
    assert min(counts[50:]) - min(counts[:50]) < 450  # under one object a step


def test_orders_are_printed_though_the_notification_fails_and_are_sent_by_the_next_run(phone):
    url, heard = phone
    bars([10]).assign(score=0.5).to_csv("bars.csv", index=False)
    sections = 'data.bars = "bars.csv"\nmodel = {name = "scores", path = "bars.csv"}\nstrategy.name = "weights"'
    Path("config.toml").write_text(sections)
    failed, mended = (
        CliRunner().invoke(app, ["paper", "step", "--now", "2024-01-08", "--set", f"paper.notify={address}"])
        for address in ("nonsense", url)
    )
    assert (failed.exit_code, mended.exit_code, len(heard)) == (1, 0, 1)
    assert "BUY 50,000" in failed.output
    assert "BUY 50,000" in heard[0]


def test_a_bonus_issue_that_the_data_lacks_is_not_booked_as_a_loss():
    frame = bars([14] * 7 + [10, 10])
    config = config_for(frame, {A: [NAN] * 5 + [0.7]})
    *_, held_up = daily(config, frame["date"][5:8].tolist())
    assert "600000.SH jumps on 2024-01-17" in held_up.late
    assert any("jumps on 2024-01-17" in note for note in tc.backtest(config).evaluation.notes)
    config["data"]["actions"] = table("symbol ex_date transfer", (A, "2024-01-17", 0.4))
    (mended,) = daily(config, ["2024-01-18"])
    assert (mended.late, query("SELECT SUM(shares) / 1e6 FROM entries")) == (None, [(700,)])


def test_a_jump_is_held_back_in_a_holding_that_was_bought_while_catching_up_until_it_is_accepted():
    config = config_for(bars([100, 100, 100, 50, 50, 20], "AAPL"), {"AAPL": [0, 0.5]})
    _, held_up = daily(config, ["2024-01-08", "2024-01-16"])
    assert ("AAPL jumps on 2024-01-11" in held_up.late, held_up.latest.equity) == (True, 10_000)
    accepted = paper_step(config, "account", now=evening("2024-01-16"), accept_missing=True)
    assert ("AAPL jumps on 2024-01-15" in accepted.late, accepted.latest.equity) == (True, 7500)


def test_less_than_a_lot_is_no_order_and_a_mistyped_fill_is_refused():
    frame = pd.concat([bars([10], A), bars([1000], B)])
    decision = tc.paper_step(config_for(frame, {A: [0.5], B: [0.5]}), "account", now="2024-01-08T18:00").latest
    assert [[each["symbol"] for each in orders] for orders in (decision.orders, decision.impossible)] == [[A], [B]]
    with pytest.raises(tc.TidecastError, match="was for 500 shares, not 5,000"):
        record_fill("account", 1, 5000, 10)


def test_loading_a_script_for_its_strategy_does_not_trade():
    Path("daily.py").write_text("import tidecast\ndef decide(*_): pass\ntidecast.paper_step({}, 'account')")
    with pytest.raises(tc.TidecastError, match=r"daily\.py, line 3: .* would trade the account"):
        tc.backtest(config_for(bars([10, 10]), {A: [1]}, "daily.py:decide"))
    assert not Path("account").exists()
