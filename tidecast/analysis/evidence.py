"""Tests of a forecast against chance. Each has one term a bar, so symbols that move together count once."""

from typing import NamedTuple

import numpy as np

from tidecast.analysis.accuracy import timing_weights
from tidecast.analysis.significance import p_above
from tidecast.market.rules import Floats


class Evidence(NamedTuple):
    """One-sided p-values: how often a forecast with no skill would do as well."""

    diebold_mariano: float | None
    direction: float | None
    rank_ic: float | None


def against_no_change(forecasts: Floats, outcomes: Floats, horizon: int) -> float | None:
    """Diebold-Mariano, on squared errors."""
    saved = outcomes**2 - (forecasts - outcomes) ** 2
    counts = np.isfinite(saved).sum(axis=1)
    return p_above(np.nansum(saved, axis=1)[counts > 0] / counts[counts > 0], horizon)


def direction_terms(forecasts: Floats, outcomes: Floats) -> Floats:
    """Pesaran and Timmermann's covariance of the call and the move, so always calling the commoner side earns none.

    As in `timing_terms`, a call is centred on those before it and a move on those after.
    """
    called = ~np.isnan(forecasts + outcomes) & (forecasts != 0) & (outcomes != 0)
    if not called.any():
        return np.zeros(0)
    up, rose = forecasts[called] > 0, outcomes[called] > 0
    lean = up - np.cumsum(up) / np.arange(1, len(up) + 1)
    counts = called.sum(axis=1)
    firsts = (np.cumsum(counts) - counts)[counts > 0]
    return np.asarray(np.add.reduceat(timing_weights(lean) * (rose - rose.mean()), firsts))
