"""What stands between the table and a model: the chosen features and the scalers, from one training window."""

import numpy as np

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats, Mask
from tidecast.models.contract import Features, Model, Rows, Weights
from tidecast.models.dataset import Dataset
from tidecast.models.scaling import Scaler, fit_scaler
from tidecast.models.selection import MOST_ROWS, choose_features
from tidecast.models.targets import worth_of


def fit_setup(data: Dataset, model: Model, rows: Rows, targets: Floats) -> Weights:
    table, labels, few = data.features, data.labels[rows], rows[:: len(rows) // MOST_ROWS + 1]
    chosen = choose_features(table[few], targets[few], model.select) if model.select else np.arange(table.shape[1])
    if model.label_kind() == "return":
        worth = fit_scaler(labels, model.scaler if model.scales_label_alike else "standard")
    else:
        worth = worth_of(targets[rows], labels, data.days[rows])
    return {
        "chosen": chosen,
        "feature_scaler": np.array(fit_scaler(table, model.scaler, rows))[:, chosen].copy(),
        "label_scaler": np.array(worth),
    }


def prepare(features: Features, model: Model, setup: Weights, rows: Rows, kept: Mask) -> tuple[Features, Rows]:
    """A scaled copy of just the `kept` part of the table, and where `rows` lie in it."""
    chosen = setup["chosen"]
    if chosen.max() >= features.shape[1]:
        raise TidecastError("model.features gives fewer columns than the model was trained on. Restore them.")
    whole = len(chosen) == features.shape[1]
    if whole and not model.heeds_scale:
        return features, rows
    table = features.compress(kept, axis=0) if whole else np.ascontiguousarray(features[np.ix_(kept, chosen)])
    return Scaler(*setup["feature_scaler"]).scale(table, out=table), places(kept, rows)


def places(kept: Mask, rows: Rows) -> Rows:
    return np.searchsorted(np.flatnonzero(kept), rows)
