"""How often the verdict finds skill or profit in random walks, traded free of costs."""

import os
import tempfile
from collections import Counter

from tidecast import Account, TopK, backtest, simulate

RUNS = 200
FREE = Account(commission=0, min_commission=0, slippage=0)


def verdict(model: str, symbols: int, seed: int) -> str:
    data = {"bars": simulate(symbols, 1000, seed, signal=0).bars, "market": "plain"}
    strategy = "threshold" if symbols == 1 else TopK(k=3, drop=1)
    return backtest({"data": data, "model": model, "strategy": strategy, "account": FREE}).verdict


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        for model in ("gru-attention", "ridge"):
            for symbols in (1, 10):
                print(model, symbols, dict(Counter(verdict(model, symbols, seed) for seed in range(RUNS))))
