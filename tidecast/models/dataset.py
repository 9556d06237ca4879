"""What models see and what they learn: a table of features, and labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import Features, FeatureSource, Model, Rows
from tidecast.models.features import FEATURES, REACH, SETS, TURNOVER_COLUMNS, History
from tidecast.models.own_features import as_frame, call, check_looks_back
from tidecast.models.rolling import fill_gaps
from tidecast.usercode import is_reference, load_class

MAX_NUMBERS = 500_000_000  # bars x features
PASS_NUMBERS = 2**21  # bars x features that are made at once


@dataclass(frozen=True)
class Dataset:
    """One row for each traded bar, by symbol and then by date. A window steps over suspended days."""

    features: Features
    days: Rows
    columns: Rows
    ages: Rows  # how many bars of its symbol come before each, from the first that has every feature
    label_rows: Callable[[], Floats]

    @cached_property
    def labels(self) -> Floats:
        """NaN where the trade could not have been made. Found late, since a forecast needs none."""
        return self.label_rows()

    def __getstate__(self) -> dict[str, object]:
        """The labels travel, and not the panel that they come from."""
        return vars(self) | {"labels": self.labels, "label_rows": self.labels.copy}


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


def lookback(model: Model) -> int | None:
    """How many of a symbol's traded bars fix its newest forecast. None if there is no bound."""
    needs = []
    for _, part in model.parts():
        reaches = [REACH.get(source, 0) if isinstance(source, str) else 0 for source in sources_of(part)]
        if not all(reaches):
            return None
        needs.append(max(reaches, default=1) + part.window - 1)
    return max(needs)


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
    # TA-Lib and users' functions take one symbol at a time.
    together = all(
        isinstance(source, str) and (source in REACH or source in panel.extras.keys() - FEATURES) for source in sources
    )
    count = max(PASS_NUMBERS // (len(panel.dates) * len(sources)), 1) if together else 1
    features, ages = None, np.zeros(len(days), np.int64)
    for column in range(0, len(panel.symbols), count):
        rows = slice(starts[column], starts[min(column + count, len(panel.symbols))])
        if rows.start == rows.stop:
            continue
        history = History(panel, column, count)
        table = np.vstack([make(history).T for make in makers]).T
        if len(days) * table.shape[1] > MAX_NUMBERS:
            raise TidecastError(
                f"{len(days):,} bars x {table.shape[1]} features is over the limit of {MAX_NUMBERS:,}. Use fewer."
            )
        features = np.empty((len(days), table.shape[1]), np.float32) if features is None else features
        if table.shape[1] != features.shape[1]:
            raise TidecastError(
                f"model.features gives {panel.symbols[column]} other columns than the first symbol. Give each the same."
            )
        ages[rows] = history.ages if np.isfinite(table).all() else fill_gaps(table, history.starts)
        features[rows] = table
    assert features is not None
    return Dataset(features, days, columns, ages, lambda: labels_of(panel, horizon)[days, columns])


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
