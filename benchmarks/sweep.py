"""`tidecast.sweep` over 1,000 thresholds, each on 5,000 bars, from a DataFrame in memory to a Sharpe ratio for each."""

import time
from typing import Any

import numpy as np
import pandas as pd

import tidecast

BARS, LATER, THRESHOLDS = 5000, 100, np.linspace(-0.5, 0.5, 1000)


def workload() -> pd.DataFrame:
    """A random walk, and a forecast that crosses a threshold about once in ten bars."""
    random, days = np.random.default_rng(0), BARS + LATER
    prices = 50 * np.exp(np.cumsum(random.normal(0, 0.005, 2 * days)))
    slow = pd.Series(random.standard_normal(days)).ewm(alpha=0.05).mean()
    frame = pd.DataFrame({"open": prices[::2], "close": prices[1::2], "score": slow / slow.std()})
    return frame.assign(date=pd.bdate_range("1990-01-01", periods=days), symbol="S_000")


def config_for(frame: pd.DataFrame) -> dict[str, Any]:
    account = {"commission": 0.0003, "min_commission": 0, "slippage": 0}
    model = {"name": "scores", "path": frame}
    return {"data": {"bars": frame}, "model": model, "training": {"workers": 1}, "account": account}


def run(frame: pd.DataFrame, thresholds: np.ndarray) -> pd.Series:
    swept = tidecast.sweep(config_for(frame), {"strategy.threshold": thresholds}, split=frame["date"][BARS])
    return swept.table["sharpe"]


def main() -> None:
    frame, seconds = workload(), []
    run(frame, THRESHOLDS[:2])
    for _ in range(3):
        start = time.process_time()
        sharpes = run(frame, THRESHOLDS)
        seconds.append(time.process_time() - start)
    for number in (0, 499, 999):
        alone = tidecast.backtest(config_for(frame[:BARS]) | {"strategy": {"threshold": THRESHOLDS[number]}})
        assert abs(alone.summary["sharpe"] - sharpes[number]) < 1e-9, "the sweep and the backtest differ"
    print(f"{len(THRESHOLDS):,} thresholds x {BARS:,} bars: {min(seconds):.2f} s, the best of 3")


if __name__ == "__main__":
    main()
