"""What the waterfall needs from the engine."""

from dataclasses import replace
from functools import partial

from tidecast.analysis.shortfall import LIMITS, LOTS, VOLUME, Frictions
from tidecast.engine.books import Office
from tidecast.engine.loop import run_strategy
from tidecast.engine.orders import EXPLANATIONS, Reason
from tidecast.engine.statement import Statement
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats, Rulebook
from tidecast.workflows.config import Config
from tidecast.workflows.own_strategy import UserStrategy

FRACTION = {"all": 0.0001}  # of a share
OBSTACLES = {
    Reason.NO_TRADE: LIMITS,
    Reason.LIMIT_UP: LIMITS,
    Reason.LIMIT_DOWN: LIMITS,
    Reason.VOLUME: VOLUME,
    Reason.T_PLUS_ONE: VOLUME,
    Reason.ODD_LOT: LOTS,
}


def frictions_of(settings: Config, panel: Panel, scores: Floats, first: int) -> Frictions:
    account, obstacles = settings.account, {EXPLANATIONS[reason]: step for reason, step in OBSTACLES.items()}
    rerun = partial(in_fractions, settings, panel, scores, first)
    return Frictions(account.commission, account.min_commission, obstacles, rerun)


def in_fractions(settings: Config, panel: Panel, scores: Floats, first: int) -> Statement | None:
    """The run again, with no lots. A user's strategy may be slow, or write or send things, and is never run twice."""
    if isinstance(settings.strategy, UserStrategy):
        return None
    unrounded = replace(panel)
    # It keeps all that the panel has worked out, none of which hangs on lots.
    vars(unrounded).update(vars(panel), rules=Rulebook({**panel.rules.overrides, "lot": FRACTION, "step": FRACTION}))
    # A minimum on each sliver of a share would soon ruin a small account.
    account = settings.account.model_copy(update={"min_commission": 0.0})
    try:
        return run_strategy(settings.strategy.policy(len(panel.symbols)), Office(unrounded, account, first), scores)
    except TidecastError:
        return None  # it outgrew the ledger, which the real run did not
