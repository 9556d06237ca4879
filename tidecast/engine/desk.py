"""The desk between a strategy and the exchange: it briefs `decide`, and turns the targets into orders."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tidecast.compiled import compiled, inlined, lean
from tidecast.engine.blotter import find, place_at_market, withdraw_market_orders
from tidecast.engine.books import Books, Office
from tidecast.engine.exits import set_exits
from tidecast.engine.money import MAX_UNITS, SHARE, UNIT
from tidecast.engine.orders import Kind
from tidecast.engine.risk import Risk, limit_risk, open_risk, unscale
from tidecast.engine.sizing import tradable
from tidecast.engine.structs import Record, shared
from tidecast.engine.tape import terms_of
from tidecast.errors import TidecastError
from tidecast.market.moments import in_unit
from tidecast.market.rules import Dates, Floats, Mask
from tidecast.strategies.contract import SYMBOL, Policy, State

ONE_EACH = "decide must return one target for each symbol: a finite share of equity, or NaN to hold."


@dataclass(frozen=True)
class Desk:
    books: Books
    risk: Risk
    forecasts: Floats  # (bar, symbol)
    adjusted: Floats
    round_trips: Floats  # (era, symbol)
    dates: Dates
    symbols: NDArray[np.str_]
    memory: Floats
    commission: float
    min_commission: float
    scored: Mask  # (1,): whether any symbol is, on this bar
    # Of this bar. `decide` may write on these three.
    scores: Floats
    holdings: Floats
    prices: Floats
    # The same for `limit_risk`, if it has work.
    weights: Floats
    targets: Floats


def open_desk(office: Office, forecasts: Floats, policy: Policy, wanted: Floats | None = None) -> Desk:
    """`wanted` is as in `Risk`, from the last decision on another panel."""
    panel, account, overlays = office.panel, office.account, policy.overlays
    set_exits(office.books, overlays.stop_loss or 0.0, overlays.trailing_stop or 0.0, overlays.take_profit or 0.0)
    return shared(
        Desk(
            office.books,
            shared(open_risk(panel, overlays, np.zeros(len(panel.symbols)) if wanted is None else wanted)),
            np.require(forecasts, float, ["C", "W"]),
            panel.adjusted_close,
            office.schedule.round_trips(),
            in_unit(panel.dates, "s"),
            np.array(panel.symbols, SYMBOL),
            policy.memory,
            float(account.commission),
            float(account.min_commission),
            np.zeros(1, bool),
            *np.zeros((5, len(panel.symbols))),
        )
    )


@compiled(inline="always")
def brief(desk: Desk) -> tuple[Floats, Floats, State]:
    least, bar = take_stock(desk), desk.books.bar
    costs = desk.round_trips[desk.books.tape.eras[bar]]
    state = State(desk.memory, desk.symbols, desk.dates[bar], desk.prices, costs, desk.commission, least)
    return desk.scores, desk.holdings, state


@inlined
def score_of(desk: Desk, position: Record, bar: int, column: int) -> float:
    """Outside the index, only a holding has one."""
    eligible = (position.shares != 0) | (desk.books.tape.members[bar, column] & (not position.delisted))
    score = float(desk.forecasts[bar, column])
    return score if eligible else np.nan


@inlined
def is_stray(desk: Desk, column: int) -> bool:
    """Whether a holding has left the index and lost its forecast. Nothing would ever sell it, so the desk does."""
    books = desk.books
    return not books.tape.members[books.bar, column] and desk.scored[0] and np.isnan(desk.forecasts[books.bar, column])


@inlined
def take_stock(desk: Desk) -> float:
    """Returns the minimum commission, as a share of equity."""
    books, scores, holdings, prices = desk.books, desk.scores, desk.holdings, desk.prices
    bar, scored, outsiders = books.bar, False, False
    per_unit = UNIT / max(books.balances[bar].equity, 1)
    for column, position in enumerate(books.positions):
        score, weight = score_of(desk, position, bar, column), 0.0
        if position.shares:
            weight = position.shares * books.tape.mark[bar, column] * (per_unit / SHARE)
            outsiders |= not books.tape.members[bar, column]
        scores[column], holdings[column], prices[column] = score, weight, desk.adjusted[bar, column]
        scored |= not np.isnan(score)
    desk.scored[0] = scored
    if outsiders or desk.risk.active:
        amend_holdings(desk)
    return float(desk.min_commission * per_unit)


@lean
def amend_holdings(desk: Desk) -> None:
    for column in range(len(desk.holdings)):
        desk.weights[column] = desk.holdings[column] = 0.0 if is_stray(desk, column) else desk.holdings[column]
    if desk.risk.volatility:
        unscale(desk.risk, desk.holdings, desk.adjusted, desk.books.bar)


@inlined
def act(desk: Desk, answer: Floats) -> None:
    books = desk.books
    if len(answer) != len(books.positions):
        raise TidecastError(ONE_EACH)
    if desk.risk.active:
        for column, target in enumerate(answer):
            desk.targets[column] = finite(target)
        limit_risk(desk.risk, books, desk.targets, desk.weights, desk.adjusted)
        answer = desk.targets
    for column, position in enumerate(books.positions):
        target = 0.0 if position.shares and is_stray(desk, column) else answer[column]
        if position.market_order:
            review(desk, column, target)
        if not np.isnan(target) and (target or position.shares):
            aim_for(books, column, finite(target))


@lean
def finite(target: float) -> float:
    if np.isinf(target):
        raise TidecastError(ONE_EACH)
    return target


@lean
def review(desk: Desk, column: int, target: float) -> None:
    """A target replaces any market order. Without one, an order that the market blocked gives way to a newer view."""
    books, position = desk.books, desk.books.positions[column]
    place = find(books, position.market_order)
    if place >= 0:
        order = books.orders[place]
        has_news = desk.scored[0] if order.lapses else not np.isnan(score_of(desk, position, books.bar, column))
        if not np.isnan(target) or (has_news and not order.filled):
            withdraw_market_orders(books, column, False)


@lean
def aim_for(books: Books, column: int, target: float) -> None:
    tape, bar, position = books.tape, books.bar, books.positions[column]
    equity = max(books.balances[bar].equity, 0) / UNIT
    change = change_for(target * equity, tape.mark[bar, column], position.shares, terms_of(tape, bar, column))
    if change and not position.delisted:
        place_at_market(books, column, Kind.MARKET.value, change)


@lean
def change_for(value: float, mark: float, held: int, terms: Record) -> int:
    """The signed quantity that brings a holding to `value`, sized at the last close."""
    if mark == 0:
        return 0
    # To a ten-thousandth of a share, so that a weight that stands for whole lots gives them.
    wanted = 100 * round(max(-MAX_UNITS, min(value / mark * SHARE, MAX_UNITS)) / 100)
    side = 1 if wanted > held else -1
    change = side * tradable(abs(wanted - held), max(-side * held, 0), terms.lot, terms.step)
    # An entry that cannot be made still goes to the exchange, which says why.
    return int(change or (0 if held else wanted))
