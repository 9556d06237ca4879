"""Each command's wall time and peak memory on a small input, a usual one and one ten times that.

python benchmarks/commands.py [fixed] [days] [minutes] [headlines] [labels] [downloads]

It needs Linux or macOS, redis-server and the development extras. Downloads are from the tests' fake of baostock.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from redis_server import RedisServer

CONFIG = """
data.bars = "bars.parquet"
account.cash = 1e9
model = {name = "ridge", window = 5}
training.refit = "never"
strategy = {name = "top-k", k = 30, drop = 3}
"""
SCORES = "--set model.name=scores --set model.path=bars.parquet"
PYTHON = "import tidecast; tidecast.backtest('config.toml').summary"
RECENT = "--set training.test_start=2014-07-07"  # the last 20 days
FETCH = "data fetch vendor.toml"
ENDLESS = ("paper serve", "feed publish")  # timed up to their first line
SUITES = {
    "fixed": (
        [1],
        "input of a fixed size",
        ["--help", "init", "models", "check-model gru-attention", "reproduce svm-lstm --quick --data prices"],
    ),
    "days": (
        [1, 300, 3000],
        "symbols x 2,500 days",
        [
            "data check bars.parquet",
            f"backtest {SCORES}",
            "backtest",
            PYTHON,
            "train",
            "compare",
            "sweep --over strategy.drop=1..10:10",
            "audit --cuts 1",
            "paper step --now 2014-07-25",
            "paper step --now 2014-08-01",
            "paper status",
            "paper report",
            "paper verify",
            "paper serve --port 0",
            "paper fill 1 0",
            f"paper run --replay --speed 0 --account replayed {RECENT}",
            f"feed replay --speed 0 {RECENT}",
            f"paper run --until 2014-08-01 --account streamed {RECENT}",
            "feed publish --set paper.stream=live",
        ],
    ),
    "minutes": ([20_000, 200_000, 2_000_000], "minute bars", ["data check bars.parquet", f"backtest {SCORES}"]),
    "headlines": (
        [1000, 100_000, 1_000_000],
        "headlines, on 300 symbols",
        [
            "news score news.parquet --out scored.csv",
            "news fetch --set news.files=news.parquet --set news.archive=news.sqlite",
            f"backtest {SCORES} --set news.files=news.parquet",
        ],
    ),
    "labels": ([1000, 10_000, 100_000], "labelled texts", ["news train labelled.parquet"]),
    "downloads": ([1, 10, 100], "symbols x 2,500 days", [FETCH, FETCH]),  # all of it, and then an update
}


def prepare(suite: str, size: int, folder: Path) -> dict[str, str]:
    """Writes the input, and returns what the commands need in their environment."""
    import numpy as np
    import pandas as pd
    from workloads import walks, workload

    from tidecast.models.sentiment.lexicon import DATA
    from tidecast.workflows.papers.svm_lstm import STOCKS

    if suite == "downloads":
        return start_vendor(size, folder)
    if suite == "fixed":
        (folder / "prices").mkdir()
        for seed, symbol in enumerate(STOCKS):
            bars = walks(pd.bdate_range("2020-08-31", "2021-10-27"), 1, 0.01, seed)
            bars.assign(symbol=symbol).to_parquet(folder / "prices" / f"{symbol}.parquet")
        return {}
    texts = pd.read_csv(DATA / "headlines.tsv", sep="\t", comment="#", names=["label", "text"])
    first, second = (texts.sample(size, replace=True, random_state=seed, ignore_index=True) for seed in (0, 1))
    if suite == "labels":
        first.assign(text=first["text"] + " " + second["text"]).to_parquet(folder / "labelled.parquet")
        return {}
    days = pd.bdate_range("2005-01-03", periods=2500)
    if suite == "minutes":
        bars = pd.concat([workload("W1", size / 2e6, n).assign(symbol=f"{600_000 + n}.SH") for n in range(10)])
    else:
        bars = walks(days, size if suite == "days" else 300, 0.01, 7)
    bars.to_parquet(folder / "bars.parquet")
    (folder / "config.toml").write_text(CONFIG)
    if suite == "headlines":
        random = np.random.default_rng(7)
        times = days[0] + pd.to_timedelta(random.integers(0, 3400 * 86_400, size), unit="s")
        symbols = random.choice(bars["symbol"].unique().tolist(), size)
        news = pd.DataFrame({"time": times, "symbol": symbols, "text": first["text"] + " " + second["text"]})
        news.to_parquet(folder / "news.parquet")
    return {}


def start_vendor(symbols: int, folder: Path) -> dict[str, str]:
    """It serves until this process ends."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    import pandas as pd
    from fake_vendors import Fakes, Listing
    from workloads import walks

    from tidecast.market.calendar import sessions

    fakes, days = Fakes(), pd.DatetimeIndex(sessions("cn")).to_series().loc["2010":].index[:2500]
    by_symbol = dict(list(walks(days, symbols, 0.01, 7).set_index("date").groupby("symbol")))
    for symbol, bars in by_symbol.items():
        fakes.listings[f"sh.{symbol[:6]}"] = Listing(bars.assign(pre_close=bars["close"].shift(), is_st=0))
    (folder / "vendor.toml").write_text(
        f'[data]\nsource = "baostock"\nstore = "store"\nsymbols = {list(by_symbol)}\nend = {days[-1].date()}\n'
    )
    return fakes.environment(folder)


def measure(command: str, folder: Path, environment: dict[str, str]) -> str:
    """With no fit in the cache."""
    words = ["-c", command] if command == PYTHON else ["-m", "tidecast", *shlex.split(command)]
    endless = command.startswith(ENDLESS)
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *words],
            cwd=folder,
            env=os.environ | environment | {"TIDECAST_CACHE": cache, "TIDECAST_NOTIFY": ""},
            stdout=subprocess.PIPE if endless else subprocess.DEVNULL,
        )
        patience = threading.Timer(600, child.kill)  # `paper run` would wait for ever for a feed that failed
        patience.daemon = True
        patience.start()
        if ready := child.stdout and child.stdout.readline():
            child.kill()
        _, status, usage = os.wait4(child.pid, 0)
        patience.cancel()
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - start:.1f} s, {gigabytes:.1f} GB" + " (failed)" * bool(status and not ready)


def run(suite: str, size: int) -> None:
    _, unit, commands = SUITES[suite]
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer(folder := Path(scratch)) as redis,
        # Apart, since a child's peak memory starts from its parent's.
        ProcessPoolExecutor(1, get_context("spawn")) as maker,
    ):
        environment = maker.submit(prepare, suite, size, folder).result() | {"TIDECAST_REDIS": redis.url}
        for command in commands:
            print(f"{size:,} {unit}: {command}: {measure(command, folder, environment)}", flush=True)


if __name__ == "__main__":
    for suite in sys.argv[1:] or SUITES:
        for size in SUITES[suite][0]:
            run(suite, size)
