"""What models see and what they learn: scale-free features that look only back, and labels."""

from dataclasses import dataclass

import numpy as np

from tidecast.market.panel import Panel, trailing_sum
from tidecast.market.rules import Floats
from tidecast.models.contract import Features, Rows


@dataclass(frozen=True)
class Dataset:
    """One row for each traded bar, by symbol and then by date. A window steps over suspended days."""

    features: Features
    labels: Floats  # NaN where the trade could not have been made
    days: Rows
    columns: Rows
    ages: Rows  # how many bars of its symbol come before each


def build_dataset(panel: Panel, horizon: int) -> Dataset:
    columns, days = np.nonzero(panel.traded.T)
    labels = panel.forward_returns(horizon)
    _, ceiling = panel.limits
    labels[:-1][(panel.fill_price >= ceiling)[1:]] = np.nan
    labels[~panel.members] = np.nan  # to know that a stock will join the index is to know that it will rise
    features = np.concatenate([symbol_features(panel, column) for column in range(len(panel.symbols))])
    ages = np.arange(len(days)) - np.searchsorted(columns, columns)
    return Dataset(features, labels[days, columns], days, columns, ages)


def symbol_features(panel: Panel, column: int) -> Features:
    """Seven log ratios for each traded bar, and 0 for whatever the data lacks."""
    days = np.flatnonzero(panel.traded[:, column])
    opens, highs, lows, closes = (
        np.log(prices[days, column] * panel.factor[days, column])
        for prices in (panel.open, panel.high, panel.low, panel.close)
    )

    def earlier_close(bars: int) -> Floats:
        return np.asarray(closes[np.maximum(np.arange(len(days)) - bars, 0)])

    volume = panel.volume[days, column]
    reported = volume > 0
    log_volume = np.log(np.where(reported, volume, 1))
    usual_volume = trailing_sum(log_volume, 20) / np.maximum(trailing_sum(reported, 20), 1)
    features = [
        closes - earlier_close(1),
        closes - earlier_close(5),
        closes - earlier_close(20),
        closes - opens,
        highs - closes,
        closes - lows,
        np.where(reported, log_volume - usual_volume, 0),
    ]
    return np.asarray(np.nan_to_num(np.stack(features, axis=1)), np.float32)
