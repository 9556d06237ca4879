"""The panel and its market's rules, as the arrays that the compiled exchange reads."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tidecast.engine.money import BILLION, CENT, UNIT
from tidecast.engine.orders import Records
from tidecast.engine.settings import Account
from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.market.rules import BOARDS, LEVIES, in_force

QUOTE = np.dtype(
    [
        ("price", np.float64),  # of a fill; NaN on a day without trade
        ("mark", np.float64),  # the last close; 0 before the listing
        ("ex_ratio", np.float64),  # shares today for each share yesterday
        ("reference", np.float64),  # yesterday's close, ex-dividend
        ("at_close", np.bool_),
        ("limit_down", np.bool_),
        ("limit_up", np.bool_),
    ],
    align=True,
)
TERMS = np.dtype(
    [
        (name, np.int64)
        for name in ["lot", "step", "t_plus_one", "venue", "fee_step", "commission", "min_commission", "slippage"]
    ]
)


class Tape(NamedTuple):
    quotes: Records  # (day, symbol)
    terms: Records  # (symbol,)
    levies: NDArray[np.int64]  # (day, venue, is a sale, levy, by value or by share)


def build_tape(panel: Panel, account: Account) -> Tape:
    check_tradable(panel)
    quotes = np.zeros(panel.close.shape, QUOTE)
    quotes["price"], quotes["at_close"] = panel.fill_price, panel.fills_at_close
    quotes["limit_down"], quotes["limit_up"] = panel.locks
    quotes["mark"], quotes["ex_ratio"] = np.nan_to_num(panel.last_close), 1
    quotes["ex_ratio"][1:] = np.nan_to_num(panel.factor[1:] / panel.factor[:-1], nan=1)
    quotes["reference"][1:] = quotes["mark"][:-1] / quotes["ex_ratio"][1:]

    venues = {instrument.venue: instrument for instrument in panel.instruments}
    due = [[levy for levy in LEVIES if levy.applies_to(instrument)] for instrument in venues.values()]
    levies = np.zeros((len(panel.dates), len(venues), 2, max(map(len, due)), 2), np.int64)
    for venue, venue_levies in enumerate(due):
        for number, levy in enumerate(venue_levies):
            for side in levy.sides:
                rates = in_force(levy.rates, panel.dates, before=0)
                levies[:, venue, int(side == "sell"), number] = np.rint(rates * BILLION)

    costs = (
        round(account.commission * BILLION),
        round(account.min_commission * UNIT),
        round(account.slippage * BILLION),
    )
    terms = np.zeros(len(panel.instruments), TERMS)
    for column, instrument in enumerate(panel.instruments):
        board, venue = BOARDS[instrument.board], list(venues).index(instrument.venue)
        lots = round(board.lot * UNIT), round(board.step * UNIT)
        terms[column] = (*lots, board.t_plus_one, venue, CENT if board.fees_in_cents else 1, *costs)
    return Tape(quotes, terms, levies)


def check_tradable(panel: Panel) -> None:
    first = panel.instruments[0]
    for other in panel.instruments:
        if other.market != first.market:
            raise TidecastError(
                f"An account trades one market, but {first.symbol} is from {first.market} and {other.symbol} "
                f"from {other.market}. Split the data, or set data.market."
            )
        if other.board not in BOARDS:
            raise TidecastError(
                f"{other.symbol}: Hong Kong lots and taxes are not built in. To trade without them, set "
                'data.market = "plain" and add the 0.1% stamp duty to account.commission.'
            )
