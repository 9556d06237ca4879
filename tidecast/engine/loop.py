"""The loop: brief the strategy, act on its targets, settle the next bar. Compiled if `decide` is."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numba import typeof, types
from numba.core.errors import NumbaError, NumbaExperimentalFeatureWarning
from numba.extending import is_jitted

from tidecast.compiled import direct, lean
from tidecast.engine.books import Office
from tidecast.engine.desk import ONE_EACH, Desk, act, brief, open_desk, take_stock
from tidecast.engine.exchange import run_bar
from tidecast.engine.statement import Statement, draw_up
from tidecast.engine.structs import release
from tidecast.errors import TidecastError, suggest
from tidecast.market.moments import in_unit
from tidecast.market.rules import Floats
from tidecast.strategies.contract import DECIDE, HOLD, Decide, Policy, State
from tidecast.usercode import describe_failure

ARRAYS = np.ndarray, list


@lean
def run_bars(decide: Decide, desk: Desk) -> None:
    books = desk.books
    while books.bar + 1 < len(books.balances):
        forecasts, holdings, state = brief(desk)
        targets = decide(forecasts, holdings, state)
        act(desk, targets)
        release(targets)
        run_bar(books)


def compiled_for_any(loop: Any, *others: Any) -> Any:
    """Typed by the signature of `decide` and not by the function, so one cached loop serves every strategy."""
    with warnings.catch_warnings(action="ignore", category=NumbaExperimentalFeatureWarning):
        return loop.compile((types.FunctionType(DECIDE), *map(typeof, others)))


def run_strategy(policy: Policy, office: Office, forecasts: Floats) -> Statement:
    desk = open_desk(office, forecasts, policy)
    if is_jitted(policy.decide):
        compiled_for_any(run_bars, desk)(checked(policy.decide), desk)
    else:
        run_bars_from_python(policy, office, desk)
    return draw_up(office, len(office.balances) - 1)


@lean
def take_turn(desk: Desk, targets: Floats) -> float:
    """Acts, settles the next bar and renews the briefing in place. Returns its minimum commission."""
    act(desk, targets)
    run_bar(desk.books)
    return take_stock(desk)


def run_bars_from_python(policy: Policy, office: Office, desk: Desk) -> None:
    """With one compiled call a bar, which hands back no arrays: each of those would cost more than the bar."""
    scores, holdings, (memory, symbols, _, _, _, commission, least) = brief(desk)
    turn, costs, columns = direct(take_turn, desk, scores), list(office.schedule.round_trips()), office.panel.columns
    span, decide, new_tuple = slice(office.first, -1), policy.decide, tuple.__new__
    dates, eras = in_unit(office.panel.dates[span], "s"), office.schedule.eras[span].tolist()
    for date, era, prices in zip(dates, eras, office.panel.adjusted_close[span].copy(), strict=True):
        state = new_tuple(State, (memory, symbols, date, prices, costs[era], commission, least))
        targets = consult(decide, scores, holdings, state, columns)
        try:
            least = turn(desk, targets)
        except TidecastError as error:
            raise dated(str(error), state) from None


def checked(decide: Any) -> Any:
    try:
        decide.compile(DECIDE.args)
    except NumbaError as error:
        raise TidecastError(f"decide cannot be compiled. It also runs as plain Python.\n{error}") from None
    if decide.overloads[DECIDE.args].signature != DECIDE:
        raise TidecastError(f"A compiled {ONE_EACH} They go in one array of floats.")
    return decide


def stepper(policy: Policy, office: Office, forecasts: Floats) -> Callable[[], None]:
    """Makes one decision from Python at each call."""
    desk, columns = open_desk(office, forecasts, policy), office.panel.columns

    def step() -> None:
        scores, holdings, state = brief(desk)
        act(desk, consult(policy.decide, scores, holdings, state._replace(prices=state.prices.copy()), columns))

    return step


def consult(
    decide: Callable[..., Any], scores: Floats, holdings: Floats, state: State, columns: dict[str, int]
) -> Floats:
    try:
        # Copies, since a strategy may keep what it is given.
        answer = decide(scores.copy(), holdings.copy(), state)
        targets = np.array(answer, float) if type(answer) in ARRAYS else as_targets(answer, columns)
        if targets.shape != scores.shape:
            raise TidecastError(f"{ONE_EACH} With {len(columns)} symbols, it gave {str(answer)[:60]}.")
        return targets
    except Exception as error:
        raise dated(describe_failure(error), state) from error


def dated(problem: str, state: State) -> TidecastError:
    return TidecastError(f"{problem}\nThis was on {str(state.date).removesuffix('T00:00:00')}.")


def as_targets(answer: Any, columns: dict[str, int]) -> Floats:
    if isinstance(answer, pd.Series):
        answer = answer.rename(dict(enumerate(columns))).to_dict()  # by label, since it may have been sorted
    if not (answer is None or isinstance(answer, dict | Mapping)):
        return np.array(answer, float, ndmin=1)
    targets = np.array([HOLD] * len(columns))
    for symbol, target in (answer or {}).items():
        if symbol not in columns:
            cure = suggest(str(symbol), columns)
            raise TidecastError(f"decide gave a target for {symbol}, which has no bars. {cure}")
        targets[columns[symbol]] = target
    return targets
