"""What the account earned, and what its benchmark did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.market.panel import Panel
from tidecast.market.rules import Floats

FLAT = 1e-12


@dataclass(frozen=True)
class Performance:
    total_return: float
    annual_return: float | None
    sharpe: float | None
    max_drawdown: float


def measure(equity: Floats, bars_a_year: int) -> Performance:
    """`equity` starts with the capital, so a loss on the first day counts. A short seller's can end below zero."""
    growth, years = float(equity[-1] / equity[0]), (len(equity) - 1) / bars_a_year
    return Performance(
        total_return=growth - 1,
        annual_return=yearly(growth, years),
        sharpe=sharpe(returns_of(equity), bars_a_year),
        max_drawdown=float(drawdowns(equity).max()),
    )


def yearly(growth: float, years: float) -> float | None:
    overflows = years == 0 or np.log(max(growth, FLAT)) / years > 700
    return None if overflows else max(growth, 0) ** (1 / years) - 1


def returns_of(equity: Floats) -> Floats:
    """Zero once the account is ruined."""
    return np.where(equity[:-1] > 0, np.diff(equity) / np.maximum(equity[:-1], FLAT), 0)


def drawdowns(equity: Floats) -> Floats:
    return 1 - equity / np.maximum.accumulate(equity)


def sharpe(returns: Floats, bars_a_year: int) -> float | None:
    """With no risk-free rate. Undefined for returns that never vary."""
    if len(returns) < 2 or returns.std() < FLAT:
        return None
    return float(returns.mean() / returns.std(ddof=1) * np.sqrt(bars_a_year))


def benchmark_growth(panel: Panel) -> Floats:
    """On each bar: the listed members at equal weight, rebalanced daily, with dividends and no costs."""
    adjusted, listed = panel.adjusted_close, panel.listed
    # Each bar's last close of a day; or before there is one, the first bar.
    bases = np.maximum.accumulate(np.where(np.append(False, panel.ends_day[:-1]), np.arange(len(listed)) - 1, 0))
    counted = listed & listed[bases] & panel.members[bases]
    today = 1 + np.where(counted, adjusted / adjusted[bases] - 1, 0).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)
    return np.asarray(today * np.append(1, np.cumprod(np.where(panel.ends_day, today, 1))[:-1]))


def turnover(fills: pd.DataFrame, equity: pd.DataFrame, years: float) -> float | None:
    """Half of all that is bought and sold in a year, as a multiple of the equity of the bar before."""
    before = equity["equity"].to_numpy()[equity["date"].searchsorted(fills["date"]) - 1]
    return float((fills["quantity"] * fills["price"] / before)[before > 0].sum() / 2 / years) if years else None
