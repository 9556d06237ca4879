"""The loop: brief the strategy, act on its targets, settle the next bar. Compiled if `decide` is."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numba import typeof, types
from numba.core.errors import NumbaError, NumbaExperimentalFeatureWarning
from numba.extending import is_jitted

from tidecast.compiled import compiled
from tidecast.engine.books import Office
from tidecast.engine.desk import Desk, act, brief, open_desk
from tidecast.engine.exchange import run_bar
from tidecast.engine.statement import Statement, draw_up
from tidecast.errors import TidecastError, suggest
from tidecast.market.rules import Floats
from tidecast.strategies.contract import DECIDE, HOLD, Decide, Policy, State
from tidecast.usercode import describe_failure

ONE_EACH = "decide must return one target for each symbol: a share of equity, or NaN to hold."


def run_bars(decide: Decide, desk: Desk) -> None:
    books = desk.books
    while books.bar + 1 < len(books.balances):
        forecasts, holdings, state = brief(desk)
        targets = decide(forecasts.copy(), holdings.copy(), state)
        if len(targets) != len(forecasts):
            raise TidecastError(ONE_EACH)
        act(desk, targets)
        run_bar(books)


@cache
def compiled_loop(desk: Any) -> Any:
    """Typed by the signature of `decide` and not by the function, so one cached loop serves every strategy."""
    return compiled((types.FunctionType(DECIDE), desk))(run_bars)


def run_strategy(policy: Policy, office: Office, forecasts: Floats) -> Statement:
    if is_jitted(policy.decide):
        desk = open_desk(office, forecasts, policy)
        with warnings.catch_warnings(action="ignore", category=NumbaExperimentalFeatureWarning):
            compiled_loop(typeof(desk))(checked(policy.decide), desk)
    else:
        step = stepper(policy, office, forecasts)
        for _ in range(office.first + 1, len(office.balances)):
            step()
            run_bar(office.books)
    return draw_up(office, len(office.balances) - 1)


def checked(decide: Any) -> Any:
    try:
        decide.compile(DECIDE.args)
    except NumbaError as error:
        raise TidecastError(f"decide cannot be compiled. It also runs as plain Python.\n{error}") from None
    if decide.overloads[DECIDE.args].signature != DECIDE:
        raise TidecastError(f"A compiled {ONE_EACH} They go in one new array of floats.")
    return decide


def stepper(policy: Policy, office: Office, forecasts: Floats) -> Callable[[], None]:
    """Makes one decision from Python at each call."""
    desk = open_desk(office, forecasts, policy)
    columns = {symbol: column for column, symbol in enumerate(office.panel.symbols)}

    return lambda: act(desk, consult(policy, *brief(desk), columns))


def consult(policy: Policy, scores: Floats, holdings: Floats, state: State, columns: dict[str, int]) -> Floats:
    try:
        # Copies, since a strategy may keep what it is given.
        answer = policy.decide(scores.copy(), holdings.copy(), state._replace(prices=state.prices.copy()))
        return as_targets(answer, columns)
    except Exception as error:
        day = str(state.date).removesuffix("T00:00:00")
        raise TidecastError(f"{describe_failure(error)}\nThis was on {day}.") from error


def as_targets(answer: Any, columns: dict[str, int]) -> Floats:
    if isinstance(answer, pd.Series):
        answer = answer.rename(dict(enumerate(columns))).to_dict()  # by label, since it may have been sorted
    if answer is None or isinstance(answer, Mapping):
        targets = np.full(len(columns), HOLD)
        for symbol, target in (answer or {}).items():
            if symbol not in columns:
                raise TidecastError(
                    f"decide gave a target for {symbol}, which has no bars. {suggest(str(symbol), columns)}"
                )
            targets[columns[symbol]] = target
    else:
        targets = np.array(answer, float, ndmin=1)
    if targets.shape != (len(columns),) or np.isinf(targets).any():
        raise TidecastError(f"{ONE_EACH} With {len(columns)} symbols, it gave {str(answer)[:60]}.")
    return targets
