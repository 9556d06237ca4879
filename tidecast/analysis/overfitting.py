"""The figures of many variants from a few sums each, and the chance that choosing the best one overfits."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tidecast.compiled import compiled
from tidecast.market.rules import Floats

BLOCKS = 16
MOST_RATIOS = 100_000_000  # halvings x variants; past that, a seeded sample of the halvings
RATIOS = ["sharpe", "information_ratio"]  # of the return, and of its excess over the benchmark's
NO_VARIANCE = 1e-20


class Tally(NamedTuple):
    sums: Floats  # (variant, ratio, 2, block): of the daily returns, and of their squares
    total_return: Floats
    max_drawdown: Floats


def block_edges(days: int) -> np.ndarray:
    return np.arange(BLOCKS + 1) * days // BLOCKS


def tally(equities: Floats, benchmark: Floats) -> Tally:
    """From each variant's daily equity, and the benchmark's daily returns."""
    sums, deepest = add_up(equities, benchmark, block_edges(len(benchmark)))
    return Tally(sums, equities[:, -1] / equities[:, 0] - 1, deepest)


@compiled()
def add_up(equities: Floats, benchmark: Floats, edges: np.ndarray) -> tuple[Floats, Floats]:
    """In one pass, since a pass in NumPy for each figure would take as long as the trading."""
    sums, deepest = np.zeros((len(equities), 2, 2, BLOCKS)), np.zeros(len(equities))
    for variant, equity in enumerate(equities):
        peak, lowest = equity[0], 1.0
        for block in range(BLOCKS):
            gains = gain_squares = excesses = excess_squares = 0.0
            for day in range(edges[block], edges[block + 1]):
                before, after = equity[day], equity[day + 1]
                gain = (after - before) / before if before > 0 else 0.0
                excess, peak = gain - benchmark[day], max(peak, after)
                gains, gain_squares = gains + gain, gain_squares + gain * gain
                excesses, excess_squares = excesses + excess, excess_squares + excess * excess
                if after < lowest * peak:
                    lowest = after / peak
            sums[variant, 0, 0, block], sums[variant, 0, 1, block] = gains, gain_squares
            sums[variant, 1, 0, block], sums[variant, 1, 1, block] = excesses, excess_squares
        deepest[variant] = 1 - lowest
    return sums, deepest


def daily_ratio(total: Floats, squares: Floats, days: Floats | int) -> Floats:
    """The mean over the standard deviation. NaN for returns that never vary."""
    variance = (squares - total**2 / days) / (days - 1)
    return np.asarray(total / days / np.sqrt(np.where(variance > NO_VARIANCE, variance, np.nan)))


def ratio_of(sums: Floats, ratio: str, days: int) -> Floats:
    """Each variant's, for one day."""
    total, squares = sums[:, RATIOS.index(ratio)].sum(axis=2).T
    return daily_ratio(total, squares, days)


def chance_of_overfitting(sums: Floats, ratio: str, days: int) -> float | None:
    """Over every way to halve the blocks, how often the best in one half is below the median in the other.

    This is the combinatorially symmetric cross-validation of Bailey, Borwein, Lopez de Prado and Zhu.
    """
    if len(sums) < 2:
        return None
    halves = np.random.default_rng(0).permutation(list(combinations(range(BLOCKS), BLOCKS // 2)))
    halves = halves[: MOST_RATIOS // len(sums)]
    inside = np.eye(BLOCKS)[halves].sum(axis=1)
    totals, squares = np.ascontiguousarray(sums[:, RATIOS.index(ratio)].transpose(1, 2, 0))
    sizes, below = np.diff(block_edges(days))[:, None], 0.0
    with threadpool_limits(1):  # the products are too thin to share
        for chosen in np.array_split(inside, min(len(inside) * len(sums) // 100_000 + 1, len(inside))):
            seen, unseen = (
                np.nan_to_num(daily_ratio(half @ totals, half @ squares, half @ sizes)) for half in (chosen, 1 - chosen)
            )
            # Rounded, so that variants which traded alike tie.
            gaps = np.round(unseen - np.take_along_axis(unseen, seen.argmax(axis=1)[:, None], axis=1), 12)
            below += float((1 + np.sign(np.sign(gaps).sum(axis=1))).sum() / 2)
    return below / len(inside)
