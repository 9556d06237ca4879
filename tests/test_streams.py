"""The live loop, on a real Redis."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from accounts import Restless, assert_same_trades, config_for, fills_of, query
from faults import fault_run, wait_for
from helpers import A, B, bars, rows, table
from hypothesis import given
from hypothesis import strategies as st
from redis_server import RedisServer

import tidecast as tc
from tidecast.feeds.streams import redis_stream
from tidecast.feeds.streams.messages import Bad, Clock, decode, encode
from tidecast.workflows.paper.live import paper_run
from tidecast.workflows.paper.publishing import publish, replay

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and file size limits")

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


@pytest.fixture
def server(tmp_path):
    if not (shutil.which("redis-server") or os.environ.get("CI")):
        pytest.skip("redis-server is not on PATH")
    with RedisServer(tmp_path) as running:
        yield running


def send(server, *entries):
    for entry in entries:
        server.client.xadd("tidecast", entry)


def bar(day, price, symbol=A):
    return {"type": "bar", "time": f"2024-01-{day:02}", "symbol": symbol, "open": price, "close": price, "volume": 1e6}


def marker(day, **more):
    return {"type": "close", "time": f"2024-01-{day:02}", **more}


def listening(server, timeout=30, symbols=(A,)):
    """Its own bars end on Monday 2024-01-08, where it asks for half its cash in A."""
    frame = pd.concat(bars([10, 10], symbol, "2024-01-05") for symbol in symbols)
    return config_for(frame, {A: [0, 0.5]}) | {"paper": {"redis": server.url, "timeout": timeout}}


def follow(config, day, account="account", **options):
    return list(paper_run(config, account, until=datetime(2024, 1, day), **options))


@pytest.mark.parametrize(
    ("name", "symbols", "year", "model", "strategy"),
    [
        ("us_dow", ["CAT", "DIS", "JPM", "KO", "NKE"], 2023, "gru-attention", {"name": "top-k", "k": 2, "drop": 1}),
        ("cn_star", ["688001", "688008", "688012", "688036", "688111"], 2021, "reversal", Restless),
    ],
)
def test_a_real_year_through_redis_gives_the_backtests_fills(server, real_data, name, symbols, year, model, strategy):
    config = {
        "data": {"bars": real_data / "news" / f"{name}_prices.parquet", "symbols": symbols, "end": f"{year}-12-31"},
        "news": {"files": real_data / "news" / f"{name}_news.parquet"},
        "model": model,
        "training": {"test_start": f"{year}-01-01", "refit": "quarterly", "seeds": 2, "epochs": 3},
        "strategy": strategy,
        "paper": {"redis": server.url},
    }
    days = list(replay(config))
    for stop in (days[100], days[-1]):
        for _ in paper_run(config, "account", until=stop):
            pass
    result = tc.backtest(config)
    assert len(days) > 240
    assert query("SELECT COUNT(*) FROM headlines WHERE score")[0][0] > 50
    assert_same_trades("account", result)


def test_any_program_can_publish_to_many_accounts_and_a_copy_fills_nothing(server):
    send(server, bar(8, 10), marker(8))
    for account in ("one", "two"):
        follow(listening(server), 8, account)
    send(server, marker(9, count=1), bar(9, 10.1), bar(9, 10.1), marker(9), bar(8, 10), bar(10, 10.2), marker(10))
    for account in ("one", "two"):
        follow(listening(server), 10, account)
        assert rows(fills_of(account), "time shares price") == [("2024-01-09", 500, 10.1)]


def test_a_kill_between_the_commit_and_the_acknowledgement_fills_once(server):
    send(server, bar(8, 10), marker(8))
    follow(listening(server), 8)
    send(server, bar(9, 10.1), marker(9))
    follow(listening(server), 9)  # which stops before it acknowledges
    (group,) = server.client.xinfo_groups("tidecast")
    assert (group["pending"], len(fills_of())) == (2, 1)
    send(server, bar(10, 10.2), marker(10))
    follow(listening(server), 10)
    assert (len(query("SELECT * FROM steps")), len(fills_of())) == (3, 1)


def test_a_second_copy_is_refused(server):
    send(server, bar(8, 10), marker(8))
    first = paper_run(listening(server), "account")
    next(first)
    with pytest.raises(tc.TidecastError, match="Another process is trading account"):
        follow(listening(server), 8)
    first.close()
    assert '"stopped"' in Path("account/health.json").read_text()


def test_bad_messages_are_set_aside_with_their_reasons(server):
    send(server, bar(8, 10), marker(8))
    follow(listening(server), 8)
    send(server, bar(9, "ten"), bar(8, 11), bar(9, 10) | {"time": "2999-01-01"}, bar(9, 10) | {"version": 2})
    send(server, bar(9, 10.1), marker(9))
    follow(listening(server), 9)
    reasons = [text.partition("aside: ")[2] for (text,) in query("SELECT text FROM notices")]
    words = ["valid number", "late or revised", "has not ended", "version"]
    assert [word in reason for word, reason in zip(words, reasons, strict=True)] == [True] * 4
    assert rows(fills_of(), "shares price") == [(500, 10.1)]


def test_silence_closes_a_timestamp_but_not_a_gap_or_half_a_market(server):
    config, heard = listening(server, 0.05, (A, B)), []
    send(server, bar(8, 10), bar(8, 10, B), marker(8))
    follow(config, 8)
    send(server, bar(10, 10.2), bar(10, 10, B), marker(10))

    def mend(trouble):
        heard.append((trouble, len(fills_of())))
        send(server, bar(9, 10.1) if "gap" in trouble else bar(9, 10, B))

    follow(config, 10, on_news=mend)
    assert heard == [("There is a gap between 2024-01-08 and 2024-01-10.", 0), ("2024-01-09 lacks 1 of 2 symbols.", 0)]
    assert query("SELECT closed_by FROM steps") == [("marker",), ("timeout",), ("marker",)]
    assert rows(fills_of(), "time price") == [("2024-01-09", 10.1)]


def test_the_configs_own_bars_fill_a_gap(server):
    config = listening(server, 0.05)
    send(server, bar(8, 10), marker(8))
    follow(config, 8)
    send(server, bar(11, 10.3), marker(11))
    follow(config | {"data": {"bars": bars([10, 10, 10.1, 10.2], start="2024-01-05")}}, 11)
    assert rows(fills_of(), "time price") == [("2024-01-09", 10.1)]


@pytest.mark.parametrize(("cure", "shares"), [("send it again", 1000), ("data.actions", 1000), ("accept it", 500)])
def test_a_split_that_the_stream_does_not_tell_of_is_held_back(server, cure, shares):
    config = listening(server)
    send(server, bar(8, 10), marker(8))
    follow(config, 8)
    send(server, bar(9, 10), marker(9), bar(10, 5), marker(10))

    def give_up(trouble):
        raise tc.TidecastError(trouble)

    with pytest.raises(tc.TidecastError, match=r"600000\.SH jumps on 2024-01-10"):
        follow(config, 10, on_news=give_up)
    assert query("SELECT MAX(time) FROM steps") == [("2024-01-09",)]
    if cure == "send it again":
        send(server, bar(10, 5) | {"ex_ratio": 2})
    elif cure == "data.actions":
        actions = table("symbol ex_date transfer", (A, "2024-01-10", 1))
        config["data"] = {"bars": bars([10, 10, 10, 5], start="2024-01-05"), "actions": actions}
    follow(config, 10, accept_missing=cure == "accept it")
    assert query("SELECT SUM(shares) / 1e6 FROM entries") == [(shares,)]


def test_the_publisher_waits_for_missing_bars_until_told_and_vouches_for_no_news_that_it_could_not_read(server):
    pd.concat([bars([10, 10]), bars([20], B)]).to_csv("bars.csv", index=False)
    config = {"data": {"bars": "bars.csv", "end": "2024-01-09"}, "paper": {"redis": server.url, "poll": 0.01}}
    heard = []

    def spoil(trouble):
        heard.append(trouble)
        Path("bars.csv").rename("gone.csv")

    with pytest.raises(FileNotFoundError):  # at the second piece of news
        list(publish(config, on_news=spoil))
    assert ("2024-01-09 lacks 1 of 2" in heard[0], "bars.csv" in heard[1]) == (True, True)
    first, second = (entry[b"time"] for _, entry in server.client.xrange("tidecast") if entry[b"type"] == b"clock")
    assert first == second
    Path("gone.csv").rename("bars.csv")
    assert next(publish(config, accept_missing=True)) == datetime(2024, 1, 9)


def test_a_file_that_is_adjusted_anew_under_the_publisher_makes_no_loss(server):
    def write(*closes):
        bars(closes, "AAPL", "2024-01-05").to_csv("bars.csv", index=False)

    write(100, 100)
    config = config_for(bars([100, 100], "AAPL", "2024-01-05"), {"AAPL": [0, 0.5]})
    config["paper"] = {"redis": server.url, "poll": 0.01}
    publisher = publish(config | {"data": {"bars": "bars.csv"}})
    next(publisher)
    follow(config, 8)
    for closes in ([100] * 3, [80] * 4, [80] * 5):
        write(*closes)
        next(publisher)
    assert [decision.equity for decision in follow(config, 11)] == [10_000] * 3


@pytest.mark.parametrize("through_redis", [False, True])
def test_the_loop_follows_a_file_as_it_grows(server, through_redis):
    frame = bars([10, 10, 10.1, 10.2], start="2024-01-05")
    frame[:2].to_csv("bars.csv", index=False)
    config = listening(server) | {"data": {"bars": "bars.csv", "end": "2024-01-08"}}
    config["paper"] = {"poll": 0.01} | ({"redis": server.url} if through_redis else {})
    publisher = publish(config)
    assert not through_redis or next(publisher) == datetime(2024, 1, 8)
    follow(config, 8)
    config["data"]["end"] = "2024-01-10"

    def grow():
        frame.to_csv("draft.csv", index=False)
        Path("draft.csv").replace("bars.csv")

    threading.Timer(0.3, grow).start()
    if through_redis:
        publisher = publish(config)
        assert [next(publisher).day, next(publisher).day] == [9, 10]
    follow(config, 10)
    assert rows(fills_of(), "time price") == [("2024-01-09", 10.1)]


def test_the_stream_is_bounded(server, monkeypatch):
    monkeypatch.setattr(redis_stream, "KEPT_BARS", 1)
    stream = redis_stream.Stream(server.url, "tidecast", print)
    stream.publish([Clock(time="2024-01-08T00:00Z")] * 5000, symbols=1)
    assert 2000 <= server.client.xlen("tidecast") < 2200


def test_a_wrong_url_or_cursor_is_explained(server):
    for option, message in {
        "protocol=3": "Take it out",
        "decode_responses=1": "Take it out",
        "x=1": "no Redis",
    }.items():
        with pytest.raises(tc.TidecastError, match=message):
            redis_stream.Stream(f"{server.url}?{option}", "tidecast", print)
    server.client.set("tidecast:cursor", "noon")
    with pytest.raises(tc.TidecastError, match="holds no time"):
        redis_stream.Stream(server.url, "tidecast", print).cursor()

    with socket.create_server(("127.0.0.1", 0)) as web:
        peers = []

        def answer():
            peers.append(web.accept()[0])
            peers[0].sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(tc.TidecastError, match="is not Redis"):
            redis_stream.Stream(f"redis://127.0.0.1:{web.getsockname()[1]}", "tidecast", print).cursor()
        peers[0].close()


def test_a_password_stays_out_of_messages_and_files(server):
    server.client.config_set("requirepass", "right")
    config = listening(server) | {"paper": {"redis": server.url.replace("//", "//:SECRET@")}}
    with pytest.raises(tc.TidecastError, match="refused") as caught:
        follow(config, 8)
    assert "SECRET" not in str(caught.value)
    assert not any(b"SECRET" in path.read_bytes() for path in Path("account").iterdir())


FIELDS = st.sampled_from(["type", "time", "symbol", "close", "bars", "count", "text", "known_at", "action", "version"])
VALUES = st.sampled_from(["bar", "bars", "close", "headline", "clock", "2024-01-08", "0001-01-01T00:00+14:00", "1e999"])
VALUES |= st.sampled_from(["[" * 5000, '[{"symbol": "A", "close": 1}]', "A", "1", "nan"]) | st.text(max_size=9)


@given(st.dictionaries(FIELDS.map(str.encode), VALUES.map(str.encode) | st.binary(max_size=4)))
def test_any_entry_is_a_message_or_has_a_reason(entry):
    message = decode(entry)
    if isinstance(message, Bad):
        assert message.reason
    else:
        assert decode({key.encode(): value.encode() for key, value in encode(message).items()}) == message


@posix
def test_a_short_fault_run(server, tmp_path):
    counts = fault_run(server, tmp_path / "account", kills=3, start_method="spawn")
    assert (counts["kill"], counts["Redis crash"], counts["full disk"]) == (3, 1, 1)


@posix
def test_ctrl_c_stops_the_readmes_replay_cleanly():
    command = [sys.executable, "-m", "tidecast"]
    subprocess.run([*command, "init"], check=True)
    loop = [*command, "paper", "run", "--replay", "--set", "model.name=ridge"]
    # A shell starts a background job, such as these tests, with Ctrl-C ignored.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(loop, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **heed) as process:
        wait_for(lambda: "BUY" in process.stdout.readline() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read().splitlines()[-1], process.wait()) == ("Stopped.", 0)
    assert query("PRAGMA integrity_check") == [("ok",)]
