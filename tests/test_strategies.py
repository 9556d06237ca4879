import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, rows, scores_for, trade

from tidecast import Threshold, TopK, Weights


@pytest.mark.parametrize(
    ("strategy", "forecasts", "holdings", "targets"),
    [
        (Threshold(), [0.01], [0], [1]),
        (Threshold(), [0], [0.9], [0]),
        (Threshold(threshold=1), [2, 2, 1, NAN, NAN], [0, 0.3, 0.2, 0.1, 0], [0.25, NAN, 0, NAN, NAN]),
        (Weights(), [0.3, NAN, 0], [0.1, 0.2, 0.3], [0.3, NAN, 0]),
        (TopK(k=2), [1, 3, NAN, 2], [0, 0, 0, 0], [NAN, 0.5, NAN, 0.5]),
        (TopK(k=2), [1, 2, 3, 4], [0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]),
        (TopK(k=2, drop=1), [1, 2, 3, 4], [0.4, 0.6, 0, 0], [0, NAN, NAN, 0.4]),
        (TopK(k=2, drop=0), [1, 2, 3, 4], [0.5, 0.5, 0, 0], [NAN] * 4),
        (TopK(k=2), [NAN, 2, 3, 4], [0.5, 0.5, 0, 0], [NAN, 0, NAN, 0.5]),
        (TopK(k=2), [NAN] * 3, [0.5, 0.5, 0], [NAN] * 3),
        (TopK(k=1), [5, 5], [0, 1], [NAN, NAN]),
        (TopK(k=2), [3, 1, 2], [0.3, 0.3, 0.3], [NAN, 0, NAN]),
        (TopK(k=4), [1, 2], [0, 0], [0.25, 0.25]),
    ],
)
def test_decisions(strategy, forecasts, holdings, targets):
    decided = strategy.decide(np.array(forecasts, float), np.array(holdings, float), strategy.state())
    assert decided == pytest.approx(targets, nan_ok=True)


@pytest.mark.parametrize("strategy", [Threshold(), TopK(k=1), Weights()])
def test_a_day_without_a_score_is_a_day_without_a_trade(strategy):
    result = trade(bars([10, 10, 10.5, 11, 10.4], "AAPL"), {"AAPL": [1]}, strategy)
    assert rows(result.orders, "side quantity") == [("buy", 1000)]
    assert result.summary["final_equity"] == 10_400


@pytest.mark.parametrize(("symbols", "hash_seed"), [([A, B], "1"), ([B, A], "2")])
def test_a_tie_goes_the_same_way_whatever_the_order_or_hash_seed(symbols, hash_seed, tmp_path):
    frame = pd.concat(bars([10, 10], symbol) for symbol in symbols)
    frame.to_csv(tmp_path / "bars.csv")
    scores_for(frame, {symbol: [1] for symbol in symbols}).to_csv(tmp_path / "scores.csv")
    (tmp_path / "config.toml").write_text(
        'data.bars = "bars.csv"\nmodel = { name = "scores", path = "scores.csv" }\nstrategy = { name = "top-k", k = 1 }'
    )
    command = [sys.executable, "-m", "tidecast", "backtest", "--out", "run"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True)
    assert pd.read_csv(tmp_path / "run" / "fills.csv")["symbol"].tolist() == [A]
