"""How often the tests and the verdict find skill or profit in random walks, traded free of costs.

An argument multiplies the number of runs.
"""

import os
import sys
import tempfile
from collections import Counter

import numpy as np
import pandas as pd

from tidecast import Account, TopK, backtest, simulate
from tidecast.analysis.accuracy import assess
from tidecast.analysis.evidence import against_no_change, direction_terms
from tidecast.analysis.significance import bootstrap_interval, p_above
from tidecast.analysis.trials import Trials, deflated_sharpe

DRAWS, RUNS, DAYS, VARIANTS = 1000, 50, 1000, 20
FREE = Account(commission=0, min_commission=0, slippage=0)


def alarms(signal: str, symbols: int, horizon: int, seed: int) -> dict[str, bool]:
    """Each test should fire one time in 20, and the bootstrap's lower bound one time in 40."""
    random = np.random.default_rng(seed)
    price = pd.DataFrame(np.cumsum(random.standard_t(4, (DAYS, 1)) + random.standard_t(4, (DAYS, symbols)), axis=0))
    # So timid a forecast is as good as no change, which is the hardest case for Diebold-Mariano.
    forecasts = 1e-4 * (-price.diff(60).to_numpy() if signal == "reversal" else random.normal(size=price.shape))
    outcomes = price.diff(horizon).shift(-1 - horizon).to_numpy()
    return {
        "rank IC": assess(forecasts, outcomes, horizon).skill_p < 0.05,
        "direction": p_above(direction_terms(forecasts, outcomes), horizon) < 0.05,
        "Diebold-Mariano": against_no_change(forecasts, outcomes, horizon) < 0.05,
        "bootstrap": bootstrap_interval(outcomes[: -1 - horizon].mean(axis=1), horizon).low > 0,
    }


def best_of_many(seed: int) -> dict[str, bool]:
    tries = np.random.default_rng(seed).standard_t(4, (VARIANTS, DAYS))
    sharpes = tries.mean(axis=1) / tries.std(axis=1) * np.sqrt(252)
    counts = {"taken for the only one": Trials(), "deflated": Trials.of(sharpes)}
    return {name: deflated_sharpe(tries[sharpes.argmax()], trials, 252) > 0.95 for name, trials in counts.items()}


def verdict(model: str, symbols: int, seed: int) -> str:
    data = {"bars": simulate(symbols, DAYS, seed, signal=0).bars, "market": "plain"}
    strategy = "threshold" if symbols == 1 else TopK(k=3, drop=1)
    result = backtest({"data": data, "model": model, "strategy": strategy, "account": FREE})
    return result.among(Trials()).verdict  # as a first try, which is the easiest to pass


def rates(draws: list[dict[str, bool]]) -> str:
    return ", ".join(f"{name} {rate:.1%}" for name, rate in pd.DataFrame(draws).mean().items())


if __name__ == "__main__":
    times = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for case in (("noise", 1, 1), ("reversal", 1, 10), ("noise", 10, 1), ("reversal", 10, 10)):
        print(case, rates([alarms(*case, seed) for seed in range(times * DRAWS)]))
    print(f"best of {VARIANTS}:", rates([best_of_many(seed) for seed in range(times * DRAWS)]))
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        for model in ("gru-attention", "ridge"):
            for symbols in (1, 10):
                print(model, symbols, dict(Counter(verdict(model, symbols, seed) for seed in range(times * RUNS))))
