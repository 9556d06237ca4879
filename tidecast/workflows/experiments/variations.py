"""One config, changed in many ways."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from numba.extending import is_jitted

from tidecast.engine.settings import Account
from tidecast.feeds.settings import Data
from tidecast.fingerprints import fingerprint
from tidecast.models.baselines import Naive
from tidecast.models.settings import Training
from tidecast.strategies.contract import Strategy
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Sections, Settings, anchored, parse_overrides, read_config, to_sections
from tidecast.workflows.own_strategy import UserStrategy, is_native


def as_stated(config: Settings, overrides: Sequence[str], settings: Config) -> Sections:
    """The sections of `settings`, with the model and the strategy as written, so that another keeps its defaults."""
    if isinstance(config, Config | Mapping):
        given = anchored(to_sections(vars(config) if isinstance(config, Config) else config), Path())
    else:
        given = anchored(to_sections(tomllib.loads(read_config(Path(config)))), Path(config).parent)
    changes = anchored(to_sections(parse_overrides(overrides)), Path())
    return to_sections(vars(settings)) | {name: given[name] | changes[name] for name in ("model", "strategy")}


def for_trading(settings: Config) -> Config:
    """Without the sources, which a worker does not need and which may be large or secret."""
    return replace(settings, data=Data(), model=Naive.model_validate({}), news=None)


def is_compiled(settings: Config, symbols: int) -> bool:
    return not is_native(settings.strategy) and is_jitted(settings.strategy.policy(symbols).decide)


def code_of(strategy: Strategy | UserStrategy) -> str:
    return fingerprint(strategy.kind, strategy.kind) if isinstance(strategy, UserStrategy) else ""


def terms_of(strategy: Strategy | UserStrategy, account: Account) -> object:
    """Their settings, with the same repr in any process."""
    if isinstance(strategy, UserStrategy):
        return fingerprint(strategy.parameters, None), vars(strategy.overlays), vars(account)
    return *vars(strategy).values(), *vars(account).values()


def where_to_trade(settings: Config, symbols: int) -> Training:
    """Plain Python gains nothing from threads, and backtrader's metaclasses do not survive a trip to a worker."""
    place: dict[str, object] = {"device": "cpu"}
    if not is_compiled(settings, symbols):
        place["workers"] = 1
    if is_native(settings.strategy):
        place["scheduler"] = None
    return settings.training.model_copy(update=place)
