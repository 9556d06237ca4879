"""What models see and what they learn: a table of features, and labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel, carry_forward
from tidecast.market.rules import Floats
from tidecast.models.contract import Features, FeatureSource, Model, Rows
from tidecast.models.features import FEATURES, PRICES, SETS, TURNOVER_COLUMNS, History
from tidecast.usercode import describe_failure, is_reference, load_class

MAX_NUMBERS = 500_000_000  # bars x features


@dataclass(frozen=True)
class Dataset:
    """One row for each traded bar, by symbol and then by date. A window steps over suspended days."""

    features: Features
    labels: Floats  # NaN where the trade could not have been made
    days: Rows
    columns: Rows
    ages: Rows  # how many bars of its symbol come before each, from the first that has every feature


def sources_of(model: Model) -> list[FeatureSource]:
    """Single features, columns of the bars, and functions."""
    given = model.features if isinstance(model.features, list) else [model.features]
    return list(
        dict.fromkeys(one for part in given for one in (SETS.get(part, [part]) if isinstance(part, str) else [part]))
    )


def columns_for(model: Model) -> list[str]:
    """Those of the bars that must be read besides the usual ones."""
    names = [s for _, part in model.parts() for s in sources_of(part) if isinstance(s, str) and not is_reference(s)]
    return [name for name in names if name not in FEATURES] + TURNOVER_COLUMNS * ("turnover" in names)


def labels_of(panel: Panel, horizon: int) -> Floats:
    """By bar and symbol."""
    labels = panel.forward_returns(horizon)
    _, ceiling = panel.limits
    labels[:-1][(panel.fill_price >= ceiling)[1:]] = np.nan
    labels[~panel.members] = np.nan  # to know that a stock will join the index is to know that it will rise
    return labels


def build_dataset(panel: Panel, horizon: int, sources: list[FeatureSource]) -> Dataset:
    columns, days = np.nonzero(panel.traded.T)
    makers = [maker_for(source, panel) for source in sources]
    starts = np.searchsorted(columns, np.arange(len(panel.symbols) + 1))
    features, ages = None, np.zeros(len(days), np.int64)
    for column in np.flatnonzero(np.diff(starts)):
        history, rows = History(panel, int(column)), slice(*starts[column : column + 2])
        table = np.column_stack([make(history) for make in makers])
        if not np.isfinite(table).all():
            table = carry_forward(np.where(np.isfinite(table), table, np.nan))
        if len(days) * table.shape[1] > MAX_NUMBERS:
            raise TidecastError(
                f"{len(days):,} bars x {table.shape[1]} features is over the limit of {MAX_NUMBERS:,}. Use fewer."
            )
        features = np.zeros((len(days), table.shape[1]), np.float32) if features is None else features
        if table.shape[1] != features.shape[1]:
            raise TidecastError(
                f"model.features gives {panel.symbols[column]} other columns than the first symbol. Give each the same."
            )
        features[rows], ages[rows] = np.nan_to_num(table), np.arange(len(table)) - np.isnan(table).any(axis=1).sum()
    assert features is not None
    return Dataset(features, labels_of(panel, horizon)[days, columns], days, columns, ages)


def maker_for(source: FeatureSource, panel: Panel) -> Callable[[History], Floats]:
    if callable(source) or is_reference(source):
        function = source if callable(source) else load_class(source)
        check_looks_back(function, History(panel, int(np.argmax(panel.traded.sum(axis=0)))))
        return lambda history: call(function, as_frame(history))
    if source in FEATURES:
        return FEATURES[source]
    if source not in panel.extras or np.isnan(panel.extras[source]).all():
        raise TidecastError(
            f"model.features: {source} is not built in, nor a column of the bars. {suggest(source, [*SETS, *FEATURES])}"
        )
    return lambda history: history.extra(source)


def as_frame(history: History) -> pd.DataFrame:
    columns = {name: history.price(name) for name in PRICES} | {"volume": history.volume}
    columns |= {name: history.extra(name) for name in history.panel.extras}
    return pd.DataFrame(columns, pd.DatetimeIndex(history.panel.dates[history.bars], name="date"))


def call(function: Callable[..., Any], frame: pd.DataFrame) -> Floats:
    try:
        made = function(frame.copy())
        # By date, so that rows which the function dropped are missing and not shifted.
        dated = isinstance(getattr(made, "index", None), pd.DatetimeIndex)
        table = np.asarray(made.reindex(frame.index) if dated else pd.DataFrame(made), float)
    except Exception as error:
        raise TidecastError(f"model.features: {describe_failure(error)}") from error
    if len(table) != len(frame):
        raise TidecastError(
            f"model.features: the function gave {len(table)} rows for {len(frame)} bars. Give one for each."
        )
    return table.reshape(len(frame), -1)


def check_looks_back(function: Callable[..., Any], history: History) -> None:
    frame = as_frame(history)
    whole = call(function, frame)
    for count in {max(int(share * len(frame)), 1) for share in (0.5, 0.61, 0.73, 0.87, 0.99)}:
        part = call(function, frame[:count])
        changed = (
            ~np.isclose(part, whole[:count], rtol=1e-7, atol=1e-12, equal_nan=True)
            if part.shape == whole[:count].shape
            else np.ones((1, 1))
        )
        for row, place in np.argwhere(changed)[:1]:
            raise TidecastError(
                f"model.features: the function sees the future. Its column {place + 1} on {frame.index[row]:%Y-%m-%d} "
                f"changes when the bars after {frame.index[count - 1]:%Y-%m-%d} are cut off. Use no centred window, "
                "negative shift or statistic of the whole series."
            )
