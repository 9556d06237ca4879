"""The settings of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tidecast.analysis.settings import Report
from tidecast.engine.cerebro.settings import Backtrader
from tidecast.engine.overrides import Rules
from tidecast.engine.settings import Account
from tidecast.feeds.settings import Data
from tidecast.models.contract import Model
from tidecast.models.settings import Training
from tidecast.strategies.buy_and_hold import BuyAndHold
from tidecast.strategies.contract import Overlays, Strategy
from tidecast.strategies.cost_aware import CostAware
from tidecast.strategies.long_short import LongShort
from tidecast.strategies.threshold import Threshold
from tidecast.strategies.top_k import TopK
from tidecast.strategies.weights import Weights
from tidecast.usercode import is_import_path, is_reference, load_class, reference_to
from tidecast.workflows.choices import (
    FIXED_SECTIONS,
    News,
    SettingError,
    by_name,
    check_keys,
    choose,
    parse,
    without_leftovers,
)
from tidecast.workflows.model_choice import Saved, Scores, choose_model
from tidecast.workflows.own_strategy import UserStrategy, is_backtrader, is_native, parameters_of
from tidecast.workflows.paper.settings import Paper


@dataclass(frozen=True)
class Config:
    data: Data
    model: Model | Scores | Saved
    training: Training
    strategy: Strategy | UserStrategy
    account: Account
    rules: Rules
    backtrader: Backtrader
    paper: Paper
    report: Report
    news: News | None = None


# The first is the default.
STRATEGIES = by_name(Threshold, TopK, LongShort, Weights, BuyAndHold, CostAware)


def validate(sections: Mapping[str, dict[str, Any]]) -> tuple[Config, list[str]]:
    """The settings, and notes on any that have no effect."""
    notes: list[str] = []
    stated = {name: kind for name, kind in FIXED_SECTIONS.items() if name != "news" or sections[name]}
    config = Config(
        model=choose_model(sections["model"], notes),
        strategy=choose_strategy(sections["strategy"], notes),
        **{name: parse(name, kind, sections[name]) for name, kind in stated.items()},
    )
    strategy = config.strategy
    if config.data.bars is None and config.data.source is None:
        raise SettingError("data", "bars", "is missing. Add it under [data], or set data.source and data.symbols.")
    if config.model.name == "svm-lstm" and config.news is None:
        raise SettingError("model", "name", "is svm-lstm, which needs headlines. Set news.files or news.rss.")
    if isinstance(strategy, Strategy) and strategy.shorts and not config.account.shorting:
        raise SettingError("strategy", "name", f"is {strategy.name}, which sells short. Set account.shorting = true.")
    if config.backtrader.sizer and not is_native(strategy):
        notes.append("backtrader.sizer has no effect on this strategy.")
    return config, notes


def choose_strategy(values: dict[str, Any], notes: list[str]) -> Any:
    name = values.get("name")
    if not (callable(name) or is_reference(name) or is_import_path(str(name))):
        return choose("strategy", STRATEGIES, values, notes)
    kind = name if callable(name) else load_class(str(name))
    own = [key for key in parameters_of(kind) if key != "name"]
    overlays = {key: values[key] for key in Overlays.model_fields if key in values and key not in own}
    if overlays and is_backtrader(kind):
        raise SettingError(
            "strategy",
            next(iter(overlays)),
            "does not apply to a backtrader strategy, which places its own orders. Remove it.",
        )
    known = ["name", *own, *Overlays.model_fields]
    values = without_leftovers("strategy", STRATEGIES, values, known, notes)
    check_keys("strategy", values, known)
    parameters = {key: values[key] for key in own if key in values}
    reference = name if isinstance(name, str) else reference_to(kind)
    return UserStrategy(reference, kind, parameters, parse("strategy", Overlays, overlays))
