"""Chooses features inside a training window, by their importance to trees and their correlation with the label."""

import numpy as np
import pandas as pd

from tidecast.market.rules import Floats
from tidecast.models.contract import Features, Rows

MOST_ROWS = 50_000  # to choose on
SAME = 0.98  # features that correlate more than this say the same


def choose_features(table: Features, labels: Floats, count: int) -> Rows:
    """The best by their mean rank on the three measures. One that repeats a better one comes last."""
    import xgboost

    frame = pd.DataFrame(np.column_stack([table, labels]))
    trees = xgboost.train({"max_depth": 3, "eta": 0.1, "nthread": 1}, xgboost.DMatrix(table, labels, nthread=1), 30)
    gains = trees.get_score(importance_type="total_gain")
    pearson, spearman = (np.nan_to_num(part.corr().abs().to_numpy()) for part in (frame, frame.rank()))
    measures = pd.DataFrame({"gain": [gains.get(f"f{i}", 0) for i in range(table.shape[1])]})
    ranks = measures.assign(pearson=pearson[-1, :-1], spearman=spearman[-1, :-1]).rank(ascending=False).mean(axis=1)
    order = np.argsort(ranks.to_numpy(), kind="stable")
    repeats = np.tril(pearson[np.ix_(order, order)] > SAME, -1).any(axis=1)
    return np.sort(order[np.argsort(repeats, kind="stable")][:count]).astype(np.int64)
