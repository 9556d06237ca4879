"""The live loop: its delay, its rate through Redis, its memory, and the time to reopen an account.

python benchmarks/paper.py [delay] [rate] [memory] [refits]
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import tomli_w
from redis_server import RedisServer

import tidecast
from tidecast.feeds.streams.messages import Bars, encode
from tidecast.feeds.streams.redis_stream import Stream
from tidecast.market import calendar
from tidecast.workflows.config_file import load_config
from tidecast.workflows.paper.live import paper_run
from tidecast.workflows.paper.publishing import Recording, replay

WARM_UP = 500


def market(folder: Path, symbols: int, days: int, **sections: dict) -> Path:
    bars = tidecast.simulate(symbols, WARM_UP + days, seed=3).bars
    bars.to_parquet(folder / "bars.parquet")
    training = {"test_start": bars["date"].unique()[WARM_UP].date(), "epochs": 2}
    config = {"data": {"bars": "bars.parquet"}, "strategy": {"name": "top-k", "k": 30, "drop": 3}}
    config |= {"account": {"cash": 10_000_000}, "training": training | sections.pop("training", {})} | sections
    (folder / "config.toml").write_text(tomli_w.dumps(config))
    return folder / "config.toml"


def trade(config: Path, account: Path, commits: multiprocessing.SimpleQueue) -> None:
    for _ in paper_run(config, account):
        commits.put(time.time())


def delay(folder: Path, server: RedisServer) -> None:
    """From just before a timestamp's bars go to Redis until its orders are committed. Then the account reopens."""
    config, context = market(folder, 300, 5 * 244, paper={"redis": server.url}), multiprocessing.get_context("spawn")
    settings, _ = load_config(config)
    recording, commits, delays = Recording(settings, settings.model), context.SimpleQueue(), []
    (trader := context.Process(target=trade, args=(config, folder / "account", commits))).start()
    for bar in range(WARM_UP, len(recording.seen.panel.dates) - 1):
        time.sleep(0.03)
        with server.client.pipeline() as pipe:
            for message in recording.messages(bar):
                pipe.xadd("tidecast", encode(message))
            start = time.time()
            pipe.execute()
        delays.append(1000 * (commits.get() - start))
    trader.kill()
    median, slow, worst = np.percentile(delays[1:], [50, 99, 100])  # the first waits for the process to start
    print(f"300 symbols, {len(delays):,} steps: median {median:.1f} ms, p99 {slow:.1f} ms, worst {worst:,.0f} ms")
    command = [sys.executable, "-m", "tidecast", "paper"]
    for name, more in (("status", []), ("step", [config, "--now", str(recording.seen.panel.dates[-1])])):
        start = time.perf_counter()
        subprocess.run([*command, name, *more, "--account", folder / "account"], check=True, capture_output=True)
        print(f"  `paper {name}` on that account: {time.perf_counter() - start:.2f} s")


def publish_all(config: Path) -> None:
    for _ in replay(config):
        pass


def rate(folder: Path, server: RedisServer) -> None:
    """With the publisher in a process of its own, from its first message to the last that is read or traded on."""
    for symbols, days, trades in ((300, 1000, False), (300, 1000, True), (3000, 200, True)):
        server.client.flushall()
        config = market(folder, symbols, days, paper={"redis": server.url}, training={"refit": "never"})
        publisher = multiprocessing.get_context("spawn").Process(target=publish_all, args=[config])
        publisher.start()
        steps = (
            paper_run(config, folder / f"account {symbols}") if trades else read(Stream(server.url, "tidecast", print))
        )
        next(steps)
        start = time.perf_counter()
        for _ in range(days - 1):
            next(steps)
        what = "traded with gru-attention" if trades else "published, read, checked and acknowledged"
        print(f"{symbols * (days - 1) / (time.perf_counter() - start):,.0f} bars a second {what}, {symbols} symbols")
        steps.close()
        publisher.join()


def read(stream: Stream) -> Iterator[Bars]:
    while True:
        batch = stream.read("reader")
        yield from (message for _, message in batch if isinstance(message, Bars))
        stream.acknowledge("reader", [key for key, _ in batch])


def memory(folder: Path, server: RedisServer, steps: int = 100_000, refit: str = "never") -> None:
    """Five-minute bars of one symbol."""
    days = calendar.sessions("cn")[calendar.sessions("cn") >= np.datetime64("2015-01-01")][: steps // 48 + 40]
    minutes = np.r_[575:695:5, 785:905:5].astype("timedelta64[m]")
    times = (days[:, None] + minutes).ravel()
    close = np.round(50 * np.exp(np.cumsum(np.random.default_rng(3).normal(0, 0.001, len(times)))), 2)
    bars = {"date": times, "symbol": "600000.SH", "open": np.roll(close, 1) + 0.01, "close": close, "volume": 1e6}
    config = {"data": {"bars": pd.DataFrame(bars)[1:]}, "model": {"name": "ridge", "window": 5}}
    config["training"] = {"refit": refit}
    for step, _ in enumerate(paper_run(config, folder / "account", replay=True), 1):
        if step in (1000, steps // 4, steps // 2, steps):
            print(f"{psutil.Process().memory_info().rss / 1e6:,.0f} MB after {step:,} steps", flush=True)


def refits(folder: Path, server: RedisServer) -> None:
    """The same, but each month a fit reads all the bars so far."""
    memory(folder, server, refit="monthly")


if __name__ == "__main__":
    for job in sys.argv[1:] or ["delay", "rate", "memory"]:
        with tempfile.TemporaryDirectory() as scratch, RedisServer(Path(scratch)) as redis:
            os.environ["TIDECAST_CACHE"] = scratch
            globals()[job](Path(scratch), redis)
