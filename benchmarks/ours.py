"""Tidecast on each workload, through each interface. `engine.py` runs this."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import tomli_w
from workloads import CASH, COMMISSION, THRESHOLDS, Follow, Rebalance, compete, walks

import tidecast


def config_for(frame, strategy, market):
    account = {"cash": CASH, "commission": COMMISSION, "min_commission": 0, "slippage": 0}
    sections = {"data": {"bars": frame, "market": market}, "model": {"name": "scores", "path": frame}}
    return sections | {"strategy": strategy, "account": account, "training": {"workers": 1}}


def backtest(frame, strategy, market):
    return lambda: tidecast.backtest(config_for(frame, strategy, market)).equity["equity"].iloc[-1]


def built_in(name, frame, market="plain"):
    if name != "W3":
        return backtest(frame, "threshold" if name == "W1" else "weights", market)
    # A sweep also tests its choice on later bars, which the peers are spared.
    later = walks(pd.bdate_range(frame["date"].iloc[-1], periods=62)[1:], 1, 0.01, 1)
    prices = ["open", "high", "low", "close"]
    later[prices] = (later[prices] * frame["close"].iloc[-1] / 200).round(2)
    config, grid = config_for(pd.concat([frame, later]), "threshold", market), {"strategy.threshold": THRESHOLDS}
    return lambda: CASH * (1 + tidecast.sweep(config, grid, split=later["date"][0]).table["total_return"].mean())


def untidy(name, frame):
    """Shuffled, and with one row in fifty missing, so that no shorter way of reading applies."""
    return built_in(name, frame.sample(frac=0.98, random_state=0, ignore_index=True))


def follow(forecasts, holdings, state):
    if forecasts[0] <= 0:
        return [0]
    return [tidecast.HOLD if holdings[0] else 1]


def rebalance(forecasts, holdings, state):
    return forecasts


def decide(name, frame, market="plain"):
    return backtest(frame, follow if name == "W1" else rebalance, market)


def backtrader(name, frame, market="plain"):
    return backtest(frame, Follow if name == "W1" else Rebalance, market)


def command(name, frame, market="plain"):
    """From a Parquet file to a folder with the report, the start of Python included."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["TIDECAST_CACHE"]))
    frame.to_parquet(folder / "bars.parquet")
    (folder / "config.toml").write_text(tomli_w.dumps(config_for("bars.parquet", {"name": "weights"}, market)))

    def job():
        out = Path(tempfile.mkdtemp(dir=folder))
        subprocess.check_output([sys.executable, "-m", "tidecast", "backtest", "--out", out], cwd=folder)
        return json.loads((out / "summary.json").read_text())["final_equity"]

    return job


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        compete({"built-in": built_in} | {each.__name__: each for each in (untidy, decide, backtrader, command)})
