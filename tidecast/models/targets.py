"""What a model learns in place of a return, and the way back from its forecast to a return."""

import numpy as np

from tidecast.market.rules import Floats
from tidecast.models.contract import Rows
from tidecast.models.dataset import Dataset
from tidecast.models.ranks import SPREAD, rank_in_place
from tidecast.models.scaling import Scaler


def targets_of(data: Dataset, kind: str) -> Floats:
    """For each row with a label, from the labels that are known no later than its own."""
    if kind == "return":
        return data.labels
    labelled = ~np.isnan(data.labels)
    if kind == "rank":
        ranks = data.labels.astype(np.float32)
        rank_in_place(ranks[:, None], data.days, data.ages, labelled)
        return np.where(labelled, ranks / SPREAD, np.nan).astype(float)
    excess = excess_of(data.labels, data.days)
    return excess / np.sqrt(day_means(excess**2, data.days) + 1e-12)


def day_means(values: Floats, days: Rows) -> Floats:
    known = ~np.isnan(values)
    return (np.bincount(days, np.where(known, values, 0)) / np.maximum(np.bincount(days, known), 1))[days]


def excess_of(labels: Floats, days: Rows) -> Floats:
    """Over the day's mean. A lone symbol's is its whole return."""
    return labels - day_means(labels, days) * (np.bincount(days, ~np.isnan(labels))[days] > 1)


def worth_of(targets: Floats, labels: Floats, days: Rows) -> Scaler:
    """The mean return, and what a unit of the target has added to it. No model has a say, so none can overfit it."""
    slope = np.sum(targets * excess_of(labels, days)) / max(np.sum(targets**2), 1)
    return Scaler(np.array([labels.mean()]), np.array([slope]))
