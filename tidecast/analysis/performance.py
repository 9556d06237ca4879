"""What the account earned, and what its benchmark did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.market.panel import Panel
from tidecast.market.rules import Dates, Floats

FLAT = 1e-12


@dataclass(frozen=True)
class Performance:
    total_return: float
    annual_return: float | None
    sharpe: float | None
    max_drawdown: float


def measure(equity: Floats, bars_a_year: int) -> Performance:
    """`equity` starts with the capital, so a loss on the first day counts."""
    growth, years = float(equity[-1] / equity[0]), (len(equity) - 1) / bars_a_year
    overflows = years == 0 or np.log(max(growth, FLAT)) / years > 700
    return Performance(
        total_return=growth - 1,
        annual_return=None if overflows else growth ** (1 / years) - 1,
        sharpe=sharpe(returns_of(equity), bars_a_year),
        max_drawdown=float(drawdowns(equity).max()),
    )


def returns_of(equity: Floats) -> Floats:
    return np.diff(equity) / np.maximum(equity[:-1], FLAT)


def drawdowns(equity: Floats) -> Floats:
    return 1 - equity / np.maximum.accumulate(equity)


def sharpe(returns: Floats, bars_a_year: int) -> float | None:
    """With no risk-free rate. Undefined for returns that never vary."""
    if len(returns) < 2 or returns.std() < FLAT:
        return None
    return float(returns.mean() / returns.std(ddof=1) * np.sqrt(bars_a_year))


def benchmark_growth(panel: Panel, dates: Dates) -> Floats:
    """The listed symbols at equal weight, rebalanced daily, with dividends and no costs; 1 on `dates[0]`."""
    adjusted = panel.adjusted_close
    counted = panel.listed[1:] & panel.listed[:-1]
    returns = np.where(counted, adjusted[1:] / adjusted[:-1] - 1, 0).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    growth = np.append(1, np.cumprod(1 + returns))[np.searchsorted(panel.dates, dates, side="right") - 1]
    return np.asarray(growth / growth[0])


def turnover(fills: pd.DataFrame, equity: pd.DataFrame, bars_a_year: int) -> float | None:
    """Half of all that is bought and sold in a year, as a multiple of the equity of the day before."""
    if len(equity) < 2:
        return None
    before = equity["equity"].to_numpy()[equity["date"].searchsorted(fills["date"]) - 1]
    return float((fills["quantity"] * fills["price"] / before).sum() / 2 * bars_a_year / (len(equity) - 1))
