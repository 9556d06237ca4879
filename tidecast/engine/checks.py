"""What must be known before an account can trade a panel. A missing fact is asked for, and not guessed."""

import numpy as np

from tidecast.engine.settings import Account
from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel
from tidecast.market.rules import BOARDS, LEVIES, SESSIONS


def check_tradable(panel: Panel, account: Account) -> None:
    check_one_currency(panel)
    check_overrides(panel)
    for instrument, columns in panel.rules.groups(panel.instruments):
        if not panel.rules.by_day("lot", instrument, panel.days[panel.day_starts]).all():
            raise TidecastError(
                f"{instrument.symbol} needs its board lot, which each Hong Kong issuer sets. Give data.instruments "
                "a file with the columns symbol and lot, or set rules.lot for every symbol."
            )
        if instrument.board == "etf" and "limit" not in instrument.rules and "limit" not in panel.rules.overrides:
            moves = np.abs(panel.close[:, columns] / panel.reference[:, columns] - 1)
            for bar, place in np.argwhere((moves > 0.11) & (moves < 0.21))[:1]:
                raise TidecastError(
                    f"{panel.symbols[columns[place]]} moves {moves[bar, place]:.0%} on {panel.days[bar]}, and its "
                    "code does not tell its daily limit. Give data.instruments a file with the columns symbol and "
                    "limit (0.1 or 0.2), or set rules.limit."
                )
    if account.delisting == "write-off" and not any(instrument.delisted for instrument in panel.instruments):
        raise TidecastError(
            'account.delisting = "write-off" needs to know what was delisted: bars that stop may be a suspension. '
            "Give data.instruments a file with the columns symbol and delisted."
        )


def check_one_currency(panel: Panel) -> None:
    priced = {i.currency or SESSIONS[i.market].currency: i.symbol for i in reversed(panel.instruments)}
    priced.pop(None, None)
    if len(priced) > 1:
        first, second, *_ = (f"{symbol} is in {currency}" for currency, symbol in priced.items())
        raise TidecastError(
            f"An account has one currency, but {first} and {second}. Run each apart, with data.symbols. "
            "If a code misleads, state its currency in data.instruments."
        )
    for other in panel.instruments:
        if other.market != panel.market:
            raise TidecastError(
                f"An account trades one market, but {panel.symbols[0]} is from {panel.market} and {other.symbol} "
                f"from {other.market}. Split the data, or set data.market."
            )


def check_overrides(panel: Panel) -> None:
    """One that changes nothing would pass for one that works."""
    for rule, scopes in panel.rules.overrides.items():
        for scope in scopes:
            meant = [i for i in panel.instruments if scope in ("all", i.board, i.symbol)]
            if not meant and scope not in BOARDS:
                cure = suggest(scope, [*BOARDS, *panel.symbols[:20]])
                raise TidecastError(f"rules.{rule}: {scope} is no board, nor a symbol in the bars. {cure}")
            if meant and rule in LEVIES and not any(rule in panel.rules.levies(i) for i in meant):
                raise TidecastError(
                    f"rules.{rule}: {meant[0].symbol} pays no such levy. Remove it, or add to account.commission."
                )
