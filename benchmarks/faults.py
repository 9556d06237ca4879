"""Trades through hard kills, Redis crashes, a full disk and unruly messages, and compares with the backtest.

python benchmarks/faults.py [KILLS]     (Linux and macOS)
"""

import multiprocessing
import os
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from redis_server import RedisServer

import tidecast
from tidecast.feeds.streams.messages import encode
from tidecast.feeds.streams.telling import tell_bar
from tidecast.workflows.paper.live import paper_run

MALFORMED = [
    {"type": "bar", "time": "yesterday", "symbol": "SIM001", "close": "10"},
    {"type": "bar", "time": "2016-01-04", "symbol": "SIM001", "close": "-1"},
    {"type": "bar", "time": "2999-01-04", "symbol": "SIM001", "close": "10"},
    {"type": "bars", "time": "2016-01-04", "bars": "[{"},
    {"type": "close", "time": "2016-01-04", "version": "2"},
    {"noise": b"\xff\xfe"},
]


def follow(config: dict, account: Path, room: int | None) -> None:
    """With `room`, no file can grow past that many bytes, which SQLite meets as it does a full disk."""
    if room:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    try:
        for _ in paper_run(config, account, on_news=lambda _: None):
            pass
    except (tidecast.TidecastError, OSError):
        os._exit(28 if room else 1)


def ask(account: Path, statement: str) -> list:
    address = f"{(account / 'journal.sqlite').as_uri()}?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as journal:
        return journal.execute(statement).fetchall()
    return []  # not made yet


def unruly(panel, bars: range, dice: random.Random) -> list[dict]:
    """Those bars and their markers, a symbol at a time, shuffled among copies, revisions of the past and rubbish."""
    entries = []
    for bar in bars:
        whole, marker = tell_bar(panel, bar, replayed=True)
        entries += [encode(whole.model_copy(update={"bars": [one]})) for one in whole.bars] + [encode(marker)]
    revised = {"type": "bar", "time": str(panel.dates[bars.start - 1]), "symbol": "SIM001", "close": "1.23"}
    entries += [*dice.choices(entries, k=len(entries) // 5), dice.choice(MALFORMED), revised]
    return dice.sample(entries, len(entries))


def fault_run(server: RedisServer, account: Path, kills: int, start_method: str, seed: int = 0) -> Counter:
    dice, context, done = random.Random(seed), multiprocessing.get_context(start_method), Counter()
    bars = tidecast.simulate(symbols=8, days=150 + 8 * kills, seed=seed).bars
    config = {
        "data": {"bars": bars},
        "model": {"name": "ridge", "window": 3},
        "training": {"test_start": sorted(set(bars["date"]))[120], "refit": "quarterly"},
        "strategy": {"name": "top-k", "k": 3, "drop": 1, "trailing_stop": 0.03},
    }
    backtest = tidecast.backtest(config)
    panel, first = backtest.evaluation.panel, 120
    # Its own files end where the stream begins, so they cannot make up for it.
    config |= {"data": {"bars": bars, "end": panel.dates[first].item()}, "paper": {"redis": server.url}}

    def reached() -> int:
        return first + len(ask(account, "SELECT 1 FROM steps WHERE delivery IS NOT NULL"))

    def publish(start: int, count: int) -> int:
        stop = min(start + count, len(panel.dates))
        with server.client.pipeline() as pipe:
            for entry in unruly(panel, range(start, stop), dice) if start < stop else ():
                pipe.xadd("tidecast", entry)
            pipe.execute()
        return stop

    sent = publish(first, 1)
    while reached() < len(panel.dates):
        fault = ["kill", "Redis crash", "kill", "full disk", "kill", "kill", "kill", "kill"][done.total() % 8]
        before, is_last = reached(), done["kill"] == kills
        room = dice.randrange(100_000, 200_000) if fault == "full disk" and not is_last else None
        trader = context.Process(target=follow, args=(config, account, room))
        trader.start()
        try:
            if before > first:
                sent = publish(sent, len(panel.dates) if is_last else before + 6 - sent)
            wanted = len(panel.dates) if is_last else sent if room else before + 1
            wait_for(lambda: reached() >= wanted or not trader.is_alive())  # noqa: B023
            time.sleep(dice.uniform(0, 0.05))
            if fault == "Redis crash" and not is_last:
                server.crash()
                sent = publish(max(reached() - 1, first + 1), 4)
                wait_for(lambda: reached() >= sent or not trader.is_alive())  # noqa: B023
            assert trader.exitcode == (28 if room else None), f"the trader's exit code was {trader.exitcode}"
            done[fault] += not is_last
        finally:
            trader.kill()
            trader.join()

    fills = ask(account, "SELECT time, symbol, shares / 1e6, price, fees / 1e4 FROM entries WHERE side AND shares")
    theirs = backtest.fills.assign(date=backtest.fills["date"].astype(str))
    theirs["quantity"] *= np.where(theirs["side"] == "buy", 1, -1)
    assert fills == list(theirs[["date", "symbol", "quantity", "price", "fees"]].itertuples(index=False, name=None))
    assert [row[0] for row in ask(account, "SELECT equity / 1e4 FROM steps")] == backtest.equity["equity"].tolist()
    assert ask(account, "PRAGMA integrity_check") == [("ok",)]
    aside = len(ask(account, "SELECT 1 FROM notices WHERE kind = 'message'"))
    return done + Counter({"messages set aside": aside, "fills, all equal to the backtest's": len(fills)})


def wait_for(condition, seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the trader is stuck"
        time.sleep(0.003)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch)) as redis:
        os.environ["TIDECAST_CACHE"] = scratch
        counts = fault_run(redis, Path(scratch, "account"), int(sys.argv[1]) if sys.argv[1:] else 200, "fork")
    print(*(f"{count:6,} {what}" for what, count in counts.items()), sep="\n")
