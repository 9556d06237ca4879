"""Intervals for a mean that allow for overlapping labels and serial correlation."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from tidecast.market.rules import Floats

RESAMPLES = 2000
MOST_BLOCKS = 500


class Interval(NamedTuple):
    """An estimate, and its 95% bounds."""

    estimate: float
    low: float
    high: float


def newey_west(terms: Floats, overlap: int) -> tuple[float, float] | None:
    """The mean's standard error, and the few degrees of freedom that a variance from few independent stretches has."""
    count = len(terms)
    lags = int(4 * (count / 100) ** (2 / 9)) + 3 * (overlap - 1)
    return (standard_error(terms, lags), count / (lags + 1)) if count > 2 * (lags + 1) else None


def mean_interval(terms: Floats, overlap: int = 1) -> Interval | None:
    if (doubt := newey_west(terms, overlap)) is None:
        return None
    mean, margin = float(terms.mean()), float(stdtrit(doubt[1], 0.975)) * doubt[0]
    return Interval(mean, mean - margin, mean + margin)


def p_value(terms: Floats, overlap: int = 1) -> float | None:
    """Two-sided, that the mean is zero. On differences of losses, this is the Diebold-Mariano test."""
    doubt = newey_west(terms, overlap) if np.isfinite(terms).all() else None
    return float(2 * stdtr(doubt[1], -abs(terms.mean()) / doubt[0])) if doubt and doubt[0] else None


def p_above(terms: Floats, overlap: int = 1) -> float | None:
    """One-sided, against a mean of zero or less."""
    both = p_value(terms, overlap)
    return None if both is None else both / 2 if terms.mean() > 0 else 1 - both / 2


def bootstrap_interval(terms: Floats, overlap: int = 1) -> Interval | None:
    """For the mean, from blocks that wrap round the end. It keeps the skew that a standard error ignores."""
    count = len(terms)
    length = max(round(count ** (1 / 3)), 3 * overlap, count // MOST_BLOCKS)
    if count < 4 * length:
        return None
    blocks = np.convolve(np.append(terms, terms[: length - 1]), np.ones(length) / length, "valid")
    means = np.random.default_rng(0).choice(blocks, (RESAMPLES, count // length)).mean(axis=1)
    return Interval(float(terms.mean()), *np.quantile(means, [0.025, 0.975]).tolist())


def standard_error(terms: Floats, lags: int) -> float:
    errors = terms - terms.mean()
    # Squared sums over every window of lags + 1 are Bartlett's weights, and can never be negative.
    windows = np.convolve(errors, np.ones(lags + 1))
    return float(np.sqrt((windows**2).sum() / (lags + 1)) / len(terms))


def alpha_terms(returns: Floats, benchmark: Floats) -> Floats:
    """One for each day. Their mean is the intercept of a regression on the benchmark."""
    if len(returns) < 3:
        return np.zeros(0)
    design = np.column_stack([np.ones(len(returns)), benchmark])
    # In plain least squares, one wild day spent in cash would hide all exposure. So the clipped benchmark is the
    # instrument: the same fit on ordinary days, and a wider interval after a wild one.
    wild = 6 * np.abs(benchmark).mean()
    instruments = np.array([design[:, 0], np.clip(benchmark, -wild, wild)])
    solver = np.linalg.pinv(instruments @ design) @ instruments
    alpha, beta = solver @ returns
    # Each day's pull on the intercept, so that the doubt about beta counts too.
    return np.asarray(alpha + len(returns) * solver[0] * (returns - alpha - beta * benchmark))
