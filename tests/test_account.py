"""Looking at a paper account: its status, its report, its page, and the check against its backtest."""

import json
import queue
import sqlite3
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import tomli_w
from accounts import Restless, market
from helpers import FREE, NAN, A, B, bars, candles, rows, scores_for, table
from test_report import page  # noqa: F401
from typer.testing import CliRunner

import tidecast as tc
from tidecast.cli import app
from tidecast.engine.journal.reading import snapshot
from tidecast.workflows.account import differences
from tidecast.workflows.account.report import report
from tidecast.workflows.account.serving import serve
from tidecast.workflows.account.status import Watch, status
from tidecast.workflows.account.verify import verify
from tidecast.workflows.paper.corrections import record_fill
from tidecast.workflows.paper.daily import paper_step

NAME, STORY = "<b>浦发</b>[red]\x1b[2J", "<img src=x onerror=alert(1)> rises"
CLOSES = [10, 10, 11, 12, 12]  # from Monday, 2024-01-08

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def set_up(frame=None, scores=None, news=(), **sections):
    """With 10,000 and no costs, it buys 500 of A at 10 on the second day."""
    frame = pd.concat([bars(CLOSES), bars([20] * 5, B)]) if frame is None else frame
    frame.to_csv("bars.csv", index=False)
    scores_for(frame, scores or {A: [0.5]}).to_csv("scores.csv", index=False)
    table("symbol name", (A, NAME)).to_csv("names.csv", index=False)
    config = {
        "data": {"bars": "bars.csv", "instruments": "names.csv"},
        "model": {"name": "scores", "path": "scores.csv"},
        "strategy": {"name": "weights"},
        "account": {**FREE, "cash": 10_000},
        "rules": {"transfer_fee": 0},
    }
    if news:
        table("time symbol text score", *news).to_csv("news.csv", index=False)
        config["news"] = {"files": "news.csv", "weight": 0.1}
    config |= {name: config.get(name, {}) | values for name, values in sections.items()}
    Path("config.toml").write_text(tomli_w.dumps(config))


def steps(*times, config="config.toml"):
    """A number is the evening of that day in January 2024."""
    for time in times:
        now = datetime(2024, 1, time, 18) if isinstance(time, int) else pd.Timestamp(time).to_pydatetime()
        paper_step(config, "account", now=now)


def paper(*arguments):
    return CliRunner().invoke(app, ["paper", *arguments], catch_exceptions=False)


def change(statement):
    with closing(sqlite3.connect("account/journal.sqlite")) as connection, connection:
        connection.execute(statement)


def test_status():
    set_up(scores={A: [0.5, NAN, 0]})
    steps(8, 10)
    change("INSERT INTO notices VALUES ('2024-01-10', 'data', 'Mind the gap.')")
    for number in range(9):
        change(f"INSERT INTO notices VALUES ('2024-01-10', 'message', 'Message {number} was set aside.')")
    now, text = json.loads(paper("status", "--json").output), paper("status").output
    assert [now[key] for key in ("last_bar", "equity", "cash", "delivery")] == ["2024-01-10", 10_500, 5000, "sent"]
    assert now["holdings"] == [
        {"symbol": A, "name": NAME, "shares": 500, "entry": 10, "price": 11, "value": 5500, "gain": 500}
    ]
    for words in ("10,500.00 (+5.00%)", "#2 SELL 500", "<b>浦发</b>[red]", "Health: ok", "set aside: 9", "the gap"):
        assert words in text
    assert ("\x1b" in text, "Simulated" in text) == (False, False)


def test_a_replay_of_simulated_bars_says_so_and_allows_for_the_variants_tried():
    frame = tc.simulate(1, 60).bars
    config = {"data": {"bars": frame}, "model": "naive", "training": {"test_start": frame["date"][57]}}
    list(tc.paper_run(config | {"report": {"trials": 40}}, "account", replay=True))
    assert paper("status").output.startswith("Simulated data")
    with serving() as address:
        assert httpx.get(f"{address}contents", trust_env=False).json()["texts"]["simulated"] == "Simulated data"
    assert report("account").summary["trials"]["variants"] == 40


def test_status_while_the_decision_waits_for_news():
    set_up(news=[("2024-01-09 07:00", A, STORY, 1)])
    steps("2024-01-09 08:00")
    assert "still to be decided" in paper("status").output
    assert (status("account").orders, report("account").summary["paper"]["decisions"]) == ([], 0)
    assert ((found := verify("account")).cause, found.evidence) == (None, "")


@pytest.mark.parametrize(("minutes", "state"), [(0.5, "running"), (2, "stopped")])
def test_a_loop_that_has_missed_its_beats_has_stopped(minutes, state):
    set_up()
    steps(8)
    health = {"at": str(datetime.now(UTC) - timedelta(minutes=minutes)), "state": "running", "detail": "", "feeds": []}
    Path("account/health.json").write_text(json.dumps(health))
    assert f"Health: {state}" in paper("status").output
    Path("account/health.json").write_text("{")
    assert status("account").health["state"] == "unknown"


def test_a_look_is_of_one_moment_and_a_later_one_catches_up():
    set_up(pd.concat([bars(CLOSES[:3]), bars([20] * 5, B)]), {A: [0.5], B: [NAN, NAN, 0.2]})
    steps(8, 9)
    watch = Watch()
    with snapshot(Path("account")) as journal:
        steps(10)
        assert watch.status(journal).equity == 10_000
    for day in (11, 12):
        paper_step("config.toml", "account", now=datetime(2024, 1, day, 18), accept_missing=True)
        with snapshot(Path("account")) as journal:
            assert watch.status(journal) == status("account")
    assert [(held["symbol"], held["value"]) for held in status("account").holdings] == [(A, 5500), (B, 2000)]


@pytest.mark.parametrize("command", ["status", "report", "serve", "verify"])
def test_without_an_account(command):
    result = paper(command)
    assert (result.exit_code, "no paper account in account" in result.output) == (1, True)
    assert not list(Path().iterdir())


def test_looking_changes_nothing_and_runs_none_of_the_users_code():
    Path("mine.py").write_text("def decide(forecasts, holdings, state):\n    return forecasts\n")
    set_up(strategy={"name": "mine.py:decide"}, data={"benchmark": "gone.csv"})
    steps(8)
    assert paper("verify").exit_code == 0
    Path("mine.py").write_text("raise SystemExit(3)")
    Path("bars.csv").unlink()
    before = {path: path.read_bytes() for path in Path("account").iterdir()}
    assert [paper("status").exit_code, paper("report", "--out", "run").exit_code] == [0, 0]
    assert before == {path: path.read_bytes() for path in Path("account").iterdir()}
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["verdict"], summary["final_equity"]) == ("too-little-data", 10_000)
    assert "Equal weight stands in for data.benchmark" in summary["notes"][1]
    assert "mine.py:decide" in Path("run/config.toml").read_text()


def test_recorded_fills_and_opening_holdings_count_and_show():
    set_up(scores={A: [0.42], B: [NAN, 0]}, account={"holdings": {B: 100}, "slippage": 0.001})
    steps(8, 10)
    record_fill("account", 1, 400, 10.05, fees=3)
    record_fill("account", 2, 0)
    steps(10)
    result, equity = report("account"), 10_000 - 4020 - 3 + 400 * 11 + 100 * 20
    assert rows(result.fills, "symbol side quantity price fees slippage") == [(A, "buy", 400, 10.05, 3, 0)]
    assert rows(result.orders, "status reason") == [(s, "as the user recorded it") for s in ("cut", "cancelled")]
    assert rows(result.events, "symbol event shares") == [(B, "opening", 100)]
    summary = result.summary
    assert (summary["final_equity"], status("account").equity, summary["costs"]) == (equity, equity, 3)
    assert summary["total_return"] == pytest.approx(equity / 12_000 - 1)
    assert summary["paper"] == {"decisions": 3, "sent": 2, "never_sent": 1, "replayed": 0, "recorded_fills": 2}
    for words in ("1 never sent", f"opened with 100 {B}", "order 1 as 400 at 10.05"):
        assert words in result.report()


BARS, NEWS, ACTIONS = market(6, 300)
DAYS = sorted(set(BARS["date"]))


def learning(strategy, start):
    return {
        "data": {"bars": BARS, "actions": ACTIONS},
        "model": {"name": "ridge", "window": 3, "alpha": 10},
        "training": {"test_start": DAYS[start], "refit": "quarterly"},
        "news": {"files": NEWS},
        "strategy": strategy,
    }


def mornings_after(*days):
    return [DAYS[day + 1] + pd.Timedelta("9h10m") for day in days]


@pytest.mark.parametrize("strategy", [{"name": "top-k", "k": 2, "drop": 1, "trailing_stop": 0.03}, Restless])
def test_the_report_has_the_backtests_tables(strategy):
    config = learning(strategy, 230)
    steps(*mornings_after(230, 280), config=config)
    theirs = tc.backtest(config, "backtest", [f"data.end={DAYS[280].date()}"])
    ours = report("account", "report")
    for name in ("equity.csv", "fills.csv", "orders.csv", "events.csv"):
        assert Path("report", name).read_text() == Path("backtest", name).read_text()
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(f"{folder}/forecasts.parquet") for folder in ("report", "backtest"))
    )
    for key in ("sharpe", "turnover", "costs", "excess_return", "rank_ic", "verdict"):
        assert ours.summary[key] == pytest.approx(theirs.summary[key])
    now = status("account")
    assert (now.cash, now.equity, len(ours.fills) > 20) == (*theirs.equity[["cash", "equity"]].iloc[-1], True)
    assert now.trained_until == "2021-12-31"
    assert str(verify("account", config)).endswith(f"fills ({len(theirs.fills)}).")


def test_an_account_that_began_in_the_middle_of_the_test_is_verified_with_its_fits():
    config = learning({"name": "threshold"}, 150)
    steps(*mornings_after(232, 250), config=config)
    assert verify("account", config).cause is None
    assert verify("account", config, [f"training.test_start={DAYS[232].date()}"]).cause == "model"
    revised = BARS.assign(open=np.where(BARS["date"] == DAYS[100], BARS["close"], BARS["open"]))
    assert verify("account", config | {"data": {"bars": revised, "actions": ACTIONS}}).cause == "data"
    with pytest.raises(tc.TidecastError, match="Give the config too"):
        verify("account")


STORIES = [("2024-01-09 12:00", B, "Soars", 1)]
DEARER = pd.concat([bars([10, 10.5, 11, 12, 12]), bars([20] * 5, B)])
BUSIER = pd.concat([bars(CLOSES, volume=2e6), bars([20] * 5, B)])
CHANGES = {
    "Equal. From 2024-01-08 to 2024-01-11": ({}, None),
    "to no effect. The volume of 600000.SH": ({"frame": BUSIER}, None),
    "The close of 600000.SH on 2024-01-09 was 10 for the account, and is 10.5": ({"frame": DEARER}, "data"),
    "on 2024-01-11 was 20 for the account, and is none": ({"data": {"end": "2024-01-10"}}, "data"),
    "no bar of 2024-01-08": ({"data": {"start": "2024-01-09"}}, "data"),
    "'Sinks', on 600001.SH, not by then": ({"news": [*STORIES, ("2024-01-09 13:00", B, "Sinks", -1)]}, "news"),
    "as +1 after 2024-01-09; the backtest reads it as +0.5": ({"news": [(*STORIES[0][:3], 0.5)]}, "news"),
    "the account has 0.5; the backtest has 0.6": ({"scores": {A: [0.6], B: [NAN, 0.2]}}, "model"),
    "the account has 0.3; the backtest has 0.4": ({"scores": {A: [0.5], B: [NAN, 0.3]}, "frame": BUSIER}, "model"),
    "quantity 500; the backtest has buy, market, quantity 400": ({"strategy": {"max_weight": 0.4}}, "strategy"),
    "fees 0, slippage 0; the backtest has": ({"account": {"commission": 0.001}}, "fill"),
}


@pytest.mark.parametrize("words", CHANGES)
def test_verify_names_the_first_difference_and_its_cause(words, monkeypatch):
    monkeypatch.setattr(differences, "MOST_CELLS", 2)  # two days at a time
    usual, (changes, cause) = {"scores": {A: [0.5], B: [NAN, 0.2]}, "news": STORIES}, CHANGES[words]
    set_up(**usual)
    steps("2024-01-09 09:10", "2024-01-12 09:10")
    set_up(**usual | changes)
    result = paper("verify", "config.toml", "--set", "account.cash=1")  # the opening cash stands
    assert words in result.output
    assert (result.exit_code, f"Cause: {cause}." in result.output) == ((1, True) if cause else (0, False))


def test_verify_blames_a_recorded_fill_only_if_it_differs():
    set_up()
    steps(8, 9)
    for price, cause in ((10, None), (10.1, "fill")):
        record_fill("account", 1, 500, price)
        steps(9)
        assert (found := verify("account")).cause == cause
    assert "You recorded a fill" in found.evidence


def test_verify_blames_a_moved_stop_on_the_strategy_and_an_added_symbol_on_the_data():
    frame = candles(10, 10, (10, 10, 9.2, 9.3), 9.3)
    set_up(frame, strategy={"stop_loss": 0.05})
    steps(8, 10)
    assert verify("account", overrides=["strategy.stop_loss=0.06"]).cause == "strategy"
    set_up(pd.concat([frame, bars([20] * 4, B)]), {A: [0.5], B: [0.2]}, strategy={"stop_loss": 0.05})
    steps(11)
    assert str(verify("account")).endswith(f"Cause: data. The account did not follow {B} yet.")


def test_verify_blames_a_delisting_that_came_to_light_on_the_data():
    set_up(pd.concat([bars(CLOSES[:2]), bars([20] * 4, B)]))
    steps(8)
    paper_step("config.toml", "account", now=datetime(2024, 1, 11, 18), accept_missing=True)
    table("symbol delisted", (A, "2024-01-10")).to_csv("names.csv", index=False)
    assert str(verify("account")).endswith(f"Cause: data. The listing facts of {A} have changed.")


@contextmanager
def serving():
    ready = queue.Queue()
    thread = threading.Thread(target=serve, args=["account", 0, lambda *told: ready.put(told)], daemon=True)
    thread.start()
    address, server = ready.get(timeout=60)
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()


def test_the_server_only_reads_and_only_for_this_machine():
    set_up()
    steps(8)
    with serving() as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert address.startswith("http://127.0.0.1:")
        hosts = ("localhost:1", "example.test", "localhost.example.test")
        assert [client.get("contents", headers={"Host": host}).status_code for host in hosts] == [200, 400, 400]
        assert [client.post("contents").status_code, client.get("docs").status_code] == [405, 404]
        assert "Choose another with --port" in paper("serve", "--port", str(client.base_url.port)).output
        Path("account").rename("elsewhere")
        assert "no paper account" in client.get("contents").json()["error"]
        set_up(account={"cash": 20_000})
        steps(8, 10)
        assert client.get("contents").json()["curve"]["y"] == [20_000, 20_000, 21_000]


def test_the_page_follows_the_account(page):  # noqa: F811
    set_up(scores={A: [0.5, NAN, 0]}, news=[("2024-01-10 19:00", A, STORY, 1)])
    steps("2024-01-09 09:10")
    phone, heard = page.context.browser.new_page(viewport={"width": 390, "height": 800}), []
    phone.on("request", lambda request: heard.append(request.url))
    phone.on("pageerror", lambda error: heard.append(str(error)))
    phone.clock.install()
    with serving() as address:
        phone.goto(address)
        phone.get_by_text("Equity 10,000.00 (+0.00%)").wait_for()
        assert phone.locator("#simulated").is_hidden()
        assert f"#1 BUY 500 {A} <b>" in phone.inner_text("#orders")

        steps("2024-01-11 09:10")
        feed = {"feed": "<i>wire</i>", "new": 0, "error": "timed out", "succeeded": None}
        health = {"at": "2024-01-11 01:10:00+00:00", "state": "running", "detail": None, "feeds": [feed]}
        Path("account/health.json").write_text(json.dumps(health))
        phone.get_by_text("Health: stopped").wait_for()
        assert phone.inner_text("h1") == "Equity 10,500.00 (+5.00%), cash 5,000.00."
        assert phone.locator("#holdings td").all_text_contents() == [
            f"{A} {NAME}",
            "500",
            "11.00",
            "5,500.00",
            "+500.00",
        ]
        assert phone.locator("#headlines td").all_inner_texts() == ["2024-01-10 11:00", A, "+1.00", STORY]
        assert phone.locator("#forecasts td").all_inner_texts()[1] == "+0.1"
        assert phone.locator("#feeds td").all_inner_texts() == ["<i>wire</i>", "never", "timed out"]
        assert phone.evaluate("document.getElementById('equity').data[0].y") == [10_000, 10_000, 10_500]
        assert phone.locator("#equity .js-line").count() == 1
        assert phone.locator("b, i, img").count() == 0
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    phone.clock.fast_forward(2000)
    phone.get_by_text("Out of date").wait_for()
    assert set(heard) == {address, f"{address}contents"}


def test_a_step_names_the_orders_that_it_filled_unsent_and_shows_the_cash_once_they_are_undone():
    set_up(bars([10] * 4), scores={A: [0, 0.5]})
    steps(8)
    told = paper("step", "--now", "2024-01-11").output
    assert f"Never sent, but filled on paper: #1 BUY 500 {A}. For each" in told
    assert "cash 5,000.00" in told
    record_fill("account", 1, 0)
    assert "Equity 10,000.00, cash 10,000.00" in paper("step", "--now", "2024-01-11").output


def test_a_step_tells_of_shares_that_only_the_paper_account_got():
    set_up(bars([10, 10, 8], pre_close=[10, 10, 8]))
    steps(8, 9)
    assert f"{A} on 2024-01-10 is booked as +125 shares" in paper("step", "--now", "2024-01-10").output


@pytest.mark.parametrize(("line", "unread"), [("close", True), ("forecast", False)])
def test_a_report_knows_whether_the_strategy_read_the_forecast(line, unread):
    code = f"import backtrader as bt\nclass Mine(bt.Strategy):\n    def next(self):\n        self.data.{line}[0]\n"
    Path("mine.py").write_text(code)
    set_up(strategy={"name": "mine.py:Mine"})
    steps(8, 9)
    assert any("never read" in note for note in report("account").summary["notes"]) == unread
