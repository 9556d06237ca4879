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
from tidecast.market.rules import Dates, Floats
from tidecast.strategies.contract import SYMBOL, Policy, State

ONE_EACH = "decide must return one target for each symbol: a finite share of equity, or NaN to hold."


@dataclass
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
    # On this bar. `decide` may write on what it is shown.
    scores: Floats
    holdings: Floats
    targets: Floats
    shown_scores: Floats
    shown_holdings: Floats
    prices: Floats
    scored: bool = False  # whether any symbol is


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
            *np.zeros((6, len(panel.symbols))),
        )
    )


@compiled(inline="always")
def brief(desk: Desk) -> tuple[Floats, Floats, State]:
    least, bar = take_stock(desk), desk.books.bar
    costs = desk.round_trips[desk.books.tape.eras[bar]]
    state = State(desk.memory, desk.symbols, desk.dates[bar], desk.prices, costs, desk.commission, least)
    return desk.shown_scores, desk.shown_holdings, state


@inlined
def take_stock(desk: Desk) -> float:
    """Returns the minimum commission, as a share of equity.

    Outside the index, only a holding has a forecast. One that has none is as good as sold.
    """
    books, scores, holdings, prices = desk.books, desk.scores, desk.holdings, desk.prices
    tape, bar = books.tape, books.bar
    forecasts, adjusted, marks, members = desk.forecasts, desk.adjusted, tape.mark, tape.members
    per_unit, scored, strays = UNIT / max(books.balances[bar].equity, 1), False, False
    for column, position in enumerate(books.positions):
        shares, member = position.shares, members[bar, column]
        score = forecasts[bar, column] if shares or (member and not position.delisted) else np.nan
        scores[column] = desk.shown_scores[column] = score
        weight = shares * marks[bar, column] * per_unit / SHARE if shares else 0.0
        holdings[column] = desk.shown_holdings[column] = weight
        prices[column] = adjusted[bar, column]
        scored, strays = scored | (not np.isnan(score)), strays | (not member)
    desk.scored = scored
    for column in range(len(scores) if scored and strays else 0):
        if not members[bar, column] and np.isnan(scores[column]):
            holdings[column] = desk.shown_holdings[column] = 0
    if desk.risk.volatility:
        unscale(desk.risk, desk.shown_holdings, adjusted, bar)
    return float(desk.min_commission * per_unit)


@inlined
def act(desk: Desk, answer: Floats) -> None:
    books, scores, targets = desk.books, desk.scores, desk.targets
    tape, bar = books.tape, books.bar
    for column in range(len(targets)):
        if len(answer) != len(targets) or np.isinf(answer[column]):
            raise TidecastError(ONE_EACH)
        targets[column] = answer[column]
    if desk.risk.volatility or desk.risk.max_weight < np.inf:
        limit_risk(desk.risk, books, targets, desk.holdings, desk.adjusted)
    for column, position in enumerate(books.positions):
        target, fresh = targets[column], not np.isnan(scores[column])
        if desk.scored and not (fresh or tape.members[bar, column]) and position.shares:
            target = 0.0  # it has left the index, and nothing would ever sell it
        if books.order_count and position.market_order:
            review(books, column, target, fresh, desk.scored)
        if not np.isnan(target) and (target or position.shares):
            aim_for(books, column, target)


@lean
def review(books: Books, column: int, target: float, fresh: bool, scored: bool) -> None:
    """A target replaces any market order. Without one, what has begun to fill goes on, and what the market blocked
    gives way to a newer view."""
    place = find(books, books.positions[column].market_order)
    if place >= 0:
        order = books.orders[place]
        if not np.isnan(target) or (not order.filled and (scored if order.lapses else fresh)):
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
