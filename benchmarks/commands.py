"""Each command's wall time and peak memory on a small input, a usual one and one ten times that.

python benchmarks/commands.py [days] [minutes] [headlines]     (Linux and macOS)
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

CONFIG = """
data.bars = "bars.parquet"
account.cash = 1e9
model = {name = "ridge", window = 5}
training.refit = "never"
strategy = {name = "top-k", k = 30, drop = 3}
"""
SCORES = "--set model.name=scores --set model.path=bars.parquet"
PYTHON = "import tidecast; tidecast.backtest('config.toml').summary"
SUITES = {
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
}


def prepare(suite: str, size: int, folder: Path) -> None:
    import numpy as np
    import pandas as pd
    from workloads import walks, workload

    from tidecast.models.sentiment.lexicon import DATA

    days = pd.bdate_range("2005-01-03", periods=2500)
    if suite == "minutes":
        bars = pd.concat([workload("W1", size / 2e6, n).assign(symbol=f"{600_000 + n}.SH") for n in range(10)])
    else:
        bars = walks(days, size if suite == "days" else 300, 0.01, 7)
    bars.to_parquet(folder / "bars.parquet")
    (folder / "config.toml").write_text(CONFIG)
    if suite == "headlines":
        random, texts = (
            np.random.default_rng(7),
            pd.read_csv(DATA / "headlines.tsv", sep="\t", comment="#", header=None)[1],
        )
        first, second = (texts.sample(size, replace=True, random_state=seed, ignore_index=True) for seed in (0, 1))
        times = days[0] + pd.to_timedelta(random.integers(0, 3400 * 86_400, size), unit="s")
        symbols = random.choice(bars["symbol"].unique().tolist(), size)
        pd.DataFrame({"time": times, "symbol": symbols, "text": first + " " + second}).to_parquet(
            folder / "news.parquet"
        )


def measure(command: str, folder: Path) -> str:
    """With no fit in the cache."""
    words = ["-c", command] if command == PYTHON else ["-m", "tidecast", *shlex.split(command)]
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *words], cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - start:.1f} s, {gigabytes:.1f} GB" + " (failed)" * bool(status)


if __name__ == "__main__":
    print("--help:", measure("--help", Path()))
    for suite in sys.argv[1:] or SUITES:
        sizes, unit, commands = SUITES[suite]
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                # Apart, since a child's peak memory starts from its parent's.
                (maker := get_context("spawn").Process(target=prepare, args=(suite, size, Path(scratch)))).start()
                maker.join()
                for command in commands:
                    print(f"{size:,} {unit}: {command}: {measure(command, Path(scratch))}", flush=True)
