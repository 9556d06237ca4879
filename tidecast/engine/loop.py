"""The compiled loop: settle the day, ask the strategy, turn its targets into orders."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core.errors import NumbaExperimentalFeatureWarning

from tidecast.compiled import compiled
from tidecast.engine.exchange import run_session, saleable, whole_lots
from tidecast.engine.money import MAX_UNITS
from tidecast.engine.orders import BUY, ORDER, SELL, Record, Records
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement, open_books
from tidecast.engine.tape import Tape, build_tape
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.strategies.contract import DECIDE, Decide, Strategy


@compiled()
def change_for(target: float, equity: int, held: int, mark: float, terms: Record) -> int:
    """The signed quantity that brings a holding to its target, sized at the last close."""
    if np.isnan(target) or mark == 0:
        return 0
    wanted = round(max(-MAX_UNITS, min(target * equity / mark, MAX_UNITS)))
    # A target that cannot be met still goes to the exchange, which says why.
    if wanted < 0:
        return wanted - held
    if wanted > held:
        return whole_lots(wanted - held, terms) or (0 if held else wanted)
    return -saleable(held - wanted, held, terms)


def run_days(
    decide: Decide, state: Floats, forecasts: Floats, tape: Tape, first: int, balances: Records, positions: Records
) -> Records:
    orders, settled, count = np.zeros(4 * len(positions), ORDER), 0, 0
    holdings = np.zeros(len(positions))
    quotes, terms = tape.quotes, tape.terms
    for day in range(first, len(balances) - 1):
        equity = max(balances[day].equity, 1)
        for column in range(len(positions)):
            holdings[column] = positions[column].shares * quotes[day, column].mark / equity
        targets = decide(forecasts[day], holdings, state)

        if count + len(positions) > len(orders):
            orders = doubled(orders)
        for column in range(len(positions)):
            change = change_for(
                targets[column], equity, positions[column].shares, quotes[day, column].mark, terms[column]
            )
            if change:
                order = orders[count]
                order.day, order.column = day + 1, column
                order.side, order.quantity = BUY if change > 0 else SELL, abs(change)
                count += 1
        run_session(tape, day + 1, orders[settled:count], balances, positions)
        settled = count
    return orders[:count]


@compiled()
def doubled(orders: Records) -> Records:
    larger = np.zeros(2 * len(orders), ORDER)
    for i in range(len(orders)):
        larger[i] = orders[i]
    return larger


@cache
def compiled_loop(*kinds: Any) -> Any:
    """Typed by the signature of `decide` and not by the function, so one cached loop serves every strategy."""
    return compiled((types.FunctionType(DECIDE), *kinds))(run_days)


def run_strategy(strategy: Strategy, panel: Panel, forecasts: Floats, first: int, account: Account) -> Statement:
    """Decides from the close of day `first`."""
    balances, positions = open_books(panel, account)
    arguments = (
        strategy.state(),
        np.array(forecasts, order="C"),
        build_tape(panel, account),
        first,
        balances,
        positions,
    )
    with warnings.catch_warnings(action="ignore", category=NumbaExperimentalFeatureWarning):
        orders = compiled_loop(*map(typeof, arguments))(strategy.decide, *arguments)
    return Statement(panel, first, balances, positions, orders)
