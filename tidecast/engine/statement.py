"""What a run did to an account, as tables that a person can read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.engine.ledger import BALANCE, POSITION
from tidecast.engine.money import UNIT
from tidecast.engine.orders import BUY, EXPLANATIONS, Reason, Records
from tidecast.engine.settings import Account
from tidecast.market.panel import Panel


def open_books(panel: Panel, account: Account) -> tuple[Records, Records]:
    """A balance for each day, and a position for each symbol."""
    balances = np.zeros(len(panel.dates), BALANCE)
    balances["cash"] = balances["equity"] = round(account.cash * UNIT)
    return balances, np.zeros(len(panel.instruments), POSITION)


@dataclass(frozen=True)
class Statement:
    panel: Panel
    first: int
    balances: Records
    positions: Records  # at the end
    records: Records  # of the orders

    def equity(self) -> pd.DataFrame:
        balances = self.balances[self.first :]
        money = {name: balances[name] / UNIT for name in ("cash", "equity")}
        return pd.DataFrame({"date": self.panel.dates[self.first :], **money})

    def orders(self) -> pd.DataFrame:
        reasons, filled = self.records["reason"], self.records["filled"]
        outcomes = [reasons == Reason.FILLED, reasons == Reason.CANCELLED, filled > 0]
        return self.listing(self.records, "quantity").assign(
            status=pd.array(["filled", "cancelled", "cut", "refused"], "str").take(np.select(outcomes, range(3), 3)),
            reason=pd.array([EXPLANATIONS.get(reason, "") for reason in Reason], "str").take(reasons),
        )

    def fills(self) -> pd.DataFrame:
        fills = self.records[self.records["filled"] > 0]
        fills = fills[np.lexsort((fills["side"], fills["day"]))]
        costs = {name: fills[name] / UNIT for name in ("fees", "slippage")}
        return self.listing(fills, "filled").assign(price=fills["price"], **costs)

    def listing(self, records: Records, quantity: str) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "date": self.panel.dates[records["day"]],
                "symbol": pd.array(self.panel.symbols, "str").take(records["column"]),
                "side": pd.array(["sell", "buy"], "str").take((records["side"] == BUY).astype(int)),
                "quantity": records[quantity] / UNIT,
            }
        )
