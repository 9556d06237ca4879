"""One run of a config, stage by stage, and the first thing in which two runs differ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tidecast.engine.loop import as_targets
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import FeatureSource, Model
from tidecast.models.dataset import Dataset, build_dataset, sources_of
from tidecast.strategies.contract import State
from tidecast.usercode import is_reference, reference_to
from tidecast.workflows.backtest import trade
from tidecast.workflows.config import Config
from tidecast.workflows.forecasting import Outlook, Source, look_ahead
from tidecast.workflows.own_strategy import UserStrategy, is_backtrader

ROUNDING = 1e-5  # of a figure's spread: a causal filter may add up in another order on a longer series


class Change(NamedTuple):
    bar: int
    what: str


@dataclass(frozen=True)
class Run:
    settings: Config
    source: Source
    panel: Panel

    @cached_property
    def sources(self) -> list[FeatureSource]:
        model = getattr(self.source, "model", self.source)
        parts = model.parts() if isinstance(model, Model) else []
        return list(dict.fromkeys(source for _, part in parts for source in sources_of(part)))

    @property
    def functions(self) -> list[FeatureSource]:
        """The sources that are the user's own code."""
        return [source for source in self.sources if callable(source) or is_reference(source)]

    def dataset_of(self, sources: list[FeatureSource]) -> Dataset:
        return build_dataset(self.panel, self.settings.training.horizon, sources)

    @cached_property
    def dataset(self) -> Dataset:
        return self.dataset_of(self.sources)

    @cached_property
    def outlook(self) -> Outlook:
        return look_ahead(self.settings, self.source, self.panel, [])

    @cached_property
    def trades(self) -> tuple[pd.DataFrame, list[Change]]:
        """The orders, and all that the user's own strategy asked for: an order shows only once it has met a bar."""
        outlook, strategy, asked = self.outlook, self.settings.strategy, list[Change]()
        if isinstance(strategy, UserStrategy):
            strategy = (watched if is_backtrader(strategy.kind) else overheard)(strategy, self.panel, asked)
        settings = replace(self.settings, strategy=strategy)
        orders = trade(settings, outlook.informed, outlook.forecasts.scores, outlook.first, [])[0].orders
        return orders.assign(bar=np.searchsorted(self.panel.dates, orders["date"])), asked


def overheard(strategy: UserStrategy, panel: Panel, asked: list[Change]) -> UserStrategy:
    policy, columns = strategy.policy(len(panel.symbols)), panel.columns

    def decide(forecasts: Floats, holdings: Floats, state: State) -> Floats:
        targets = as_targets(policy.decide(forecasts, holdings, state._replace(memory=policy.memory)), columns)
        bar, given = int(np.searchsorted(panel.dates, state.date)), np.flatnonzero(~np.isnan(targets))
        asked.extend(Change(bar, f"a target of {targets[i]:.5g} for {state.symbols[i]}") for i in given)
        return targets

    return replace(strategy, kind=decide, parameters={}, overlays=policy.overlays)


def watched(strategy: UserStrategy, panel: Panel, asked: list[Change]) -> UserStrategy:
    """All of backtrader's ways to order end in `buy` or `sell`."""

    def noting(side: str) -> Callable[..., Any]:
        def place(self: Any, *arguments: Any, **keywords: Any) -> Any:
            if (order := getattr(strategy.kind, side)(self, *arguments, **keywords)) is not None:
                terms = f"{abs(order.created.size):.8g} {order.data._name} at {order.created.price:.6g}"
                asked.append(Change(self.broker.bar, f"an order to {side} {terms}"))
            return order

        return place

    kind = strategy.kind
    members = {"buy": noting("buy"), "sell": noting("sell"), "__module__": kind.__module__}
    return replace(strategy, kind=type(kind)(kind.__name__, (kind,), members))


def differing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    finite = np.isfinite(first)
    spread = np.where(finite, first, 0).std(axis=0) if len(first) else 0
    return np.asarray(~np.isclose(first, second, rtol=1e-6, atol=ROUNDING * spread, equal_nan=True))


def changed_cell(whole: Dataset, other: Dataset, bar: int, panel: Panel, name: str) -> Change | None:
    ours, theirs = np.flatnonzero(whole.days <= bar), np.flatnonzero(other.days <= bar)
    if (width := whole.features.shape[1]) != other.features.shape[1]:
        return Change(0, f"The number of columns of the feature {name}")
    # A column at a time, since comparing makes several copies.
    changed = [differing(whole.features[ours, place], other.features[theirs, place]) for place in range(width)]
    rows, places = np.nonzero(np.column_stack(changed))
    if not len(rows):
        return None
    first = np.argmin(whole.days[ours[rows]])
    row, part = ours[rows[first]], f" (column {places[first] + 1})" * (width > 1)
    return Change(int(whole.days[row]), f"The feature {name}{part} of {panel.symbols[whole.columns[row]]}")


def changed_feature(whole: Run, other: Run, bar: int) -> Change | None:
    if not (together := changed_cell(whole.dataset, other.dataset, bar, whole.panel, "set")):
        return None
    changes = (
        changed_cell(whole.dataset_of([source]), other.dataset_of([source]), bar, whole.panel, name_of(source))
        for source in whole.sources
    )
    return next(filter(None, changes), together)


def name_of(source: FeatureSource) -> str:
    return (source if isinstance(source, str) else reference_to(source)).rpartition(":")[2]


def changed_figure(name: str, ours: Floats, theirs: Floats, bar: int, panel: Panel) -> Change | None:
    for day, column in np.argwhere(differing(ours[: bar + 1], theirs[: bar + 1]))[:1]:
        values = f"{ours[day, column]:.6g}, then {theirs[day, column]:.6g}"
        return Change(int(day), f"The {name} for {panel.symbols[column]} ({values})")
    return None


def changed_sentiment(whole: Run, other: Run, bar: int) -> Change | None:
    ours, theirs = whole.outlook.informed.sentiment, other.outlook.informed.sentiment
    return None if ours is None or theirs is None else changed_figure("sentiment", ours, theirs, bar, whole.panel)


def changed_forecast(whole: Run, other: Run, bar: int) -> Change | None:
    return changed_figure("forecast", whole.outlook.forecasts.scores, other.outlook.forecasts.scores, bar, whole.panel)


def changed_order(whole: Run, other: Run, bar: int) -> Change | None:
    def events(run: Run) -> list[Change]:
        orders, asked = run.trades
        met = orders[(orders["bar"] <= bar) & (orders["status"] != "open")]
        told = [Change(o.bar, f"{o.side} {o.quantity:.8g} {o.symbol}, {o.status}") for o in met.itertuples()]
        return sorted(told + [event for event in asked if event.bar <= bar], key=lambda event: event.bar)

    nothing = Change(bar + 1, "nothing")
    for ours, theirs in zip([*events(whole), nothing], [*events(other), nothing], strict=False):
        if ours != theirs:
            day = min(ours.bar, theirs.bar)
            before, after = (event.what if event.bar == day else nothing.what for event in (ours, theirs))
            return Change(day, f"The strategy's decision ({before}, then {after})")
    return None
