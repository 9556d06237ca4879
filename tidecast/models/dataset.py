"""What models see and what they learn: a table of features, and labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np

from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import Features, FeatureSource, Model, Rows
from tidecast.models.factors import FACTOR_SETS, FACTORS
from tidecast.models.features import FEATURES, NEWS_COLUMNS, REACH, SETS, TURNOVER_COLUMNS, History
from tidecast.models.own_features import as_frame, call, check_looks_back
from tidecast.models.ranks import OWN_BARS, rank_in_place
from tidecast.models.rolling import fill_gaps
from tidecast.models.series import Series
from tidecast.usercode import is_reference, load_class

MAX_NUMBERS = 500_000_000  # bars x features
PASS_NUMBERS = 2**20  # bars x features that are made at once
ALL_SETS = SETS | FACTOR_SETS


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
        dict.fromkeys(
            one for part in given for one in (ALL_SETS.get(part, [part]) if isinstance(part, str) else [part])
        )
    )


def columns_for(model: Model) -> list[str]:
    """Those of the bars that must be read besides the usual ones."""
    names = [s for _, part in model.parts() for s in sources_of(part) if isinstance(s, str) and not is_reference(s)]
    own = [name for name in names if name not in FEATURES and name not in FACTORS]
    return own + TURNOVER_COLUMNS * any(name == "turnover" or name in FACTORS for name in names)


def reach_of(source: FeatureSource) -> int:
    """How many bars fix its value; 0 if there is no bound."""
    if not isinstance(source, str):
        return 0
    return FACTORS[source].reach if source in FACTORS else REACH.get(source, 0)


def lookback(model: Model) -> int | None:
    """How many of a symbol's traded bars fix its newest forecast. None if there is no bound."""
    needs = []
    for _, part in model.parts():
        reaches, ranked = [reach_of(source) for source in sources_of(part)], part.scaler == "rank"
        # A window may step over a suspension of any length, to ranks among the other symbols' bars of long ago.
        if not all(reaches) or (ranked and part.window > 1):
            return None
        needs.append(max(reaches, default=1) + (OWN_BARS if ranked else part.window) - 1)
    return max(needs)


def labels_of(panel: Panel, horizon: int) -> Floats:
    """By bar and symbol."""
    labels = panel.forward_returns(horizon)
    _, ceiling = panel.limits
    labels[:-1][(panel.fill_price >= ceiling)[1:]] = np.nan
    labels[~panel.members] = np.nan  # to know that a stock will join the index is to know that it will rise
    return labels


def build_dataset(panel: Panel, horizon: int, sources: list[FeatureSource], ranked: bool = False) -> Dataset:
    """`ranked` puts each feature's rank among that day's members in its place."""
    columns, days = np.nonzero(panel.traded.T)
    makers = [maker_for(source, panel) for source in sources]
    starts = np.searchsorted(columns, np.arange(len(panel.symbols) + 1))
    together = all(map(reach_of, sources))  # TA-Lib and users' functions take one symbol at a time
    count = max(PASS_NUMBERS // (len(panel.dates) * len(sources)), 1) if together else 1
    features, ages = None, np.zeros(len(days), np.int64)
    for column in range(0, len(panel.symbols), count):
        rows = slice(starts[column], starts[min(column + count, len(panel.symbols))])
        if rows.start == rows.stop:
            continue
        series = Series(history := History(panel, column, count))
        table = np.vstack([make(series).T for make in makers]).T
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
    if ranked:
        # The news comes last. All symbols share the market's, so its ranks would say nothing.
        width = features.shape[1] - len(list(takewhile(NEWS_COLUMNS.__contains__, reversed(sources))))
        rank_in_place(features[:, :width], days, ages, panel.members[days, columns] & (ages >= 0))
    return Dataset(features, days, columns, ages, lambda: labels_of(panel, horizon)[days, columns])


def maker_for(source: FeatureSource, panel: Panel) -> Callable[[Series], Floats]:
    if callable(source) or is_reference(source):
        function = source if callable(source) else load_class(source)
        check_looks_back(function, History(panel, int(np.argmax(panel.traded.sum(axis=0)))))
        return lambda series: call(function, as_frame(series.history))
    if source in FEATURES:
        return lambda series: FEATURES[source](series.history)
    if source in FACTORS:
        return lambda series: FACTORS[source].statistic(series, FACTORS[source].length)
    if source not in panel.extras or np.isnan(panel.extras[source]).all():
        cure = suggest(source, FACTORS if source.startswith("factors.") else [*ALL_SETS, *FEATURES])
        raise TidecastError(f"model.features: {source} is not built in, nor a column of the bars. {cure}")
    return lambda series: series.history.extra(source)
