"""What each friction cost on each bar, as a share of the equity before it. All is read from the run's own tables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.market.panel import Panel
from tidecast.market.rules import Floats

GAP, LIMITS, VOLUME, LOTS = "Opening gap", "Limits and suspensions", "Volume cap and T+1", "Whole lots"
COMMISSION, TAXES, SLIPPAGE, BORROWING = "Commission", "Taxes", "Slippage", "Borrow fees"
HALF_A_CENT = 0.00501  # by which rounding may move an order's commission


class Traded(Protocol):
    """A run's tables."""

    @property
    def equity(self) -> pd.DataFrame: ...
    @property
    def fills(self) -> pd.DataFrame: ...
    @property
    def orders(self) -> pd.DataFrame: ...
    @property
    def events(self) -> pd.DataFrame: ...
    @property
    def ambiguous_bars(self) -> int: ...
    @property
    def heeded(self) -> bool: ...


class Frictions(NamedTuple):
    """What the tables do not tell."""

    commission: float
    min_commission: float
    obstacles: dict[str, str]  # for each reason that holds an order back, the step that it counts under
    in_fractions: Callable[[], Traded | None]  # trades again with no lots, if the strategy may be run twice


@dataclass(frozen=True)
class Replay:
    panel: Panel
    run: Traded

    @property
    def equity(self) -> Floats:
        return np.asarray(self.run.equity["equity"])

    @property
    def first(self) -> int:
        return len(self.panel.dates) - len(self.run.equity)

    def bars(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        return np.searchsorted(self.panel.dates, np.asarray(rows["date"], self.panel.dates.dtype))

    def columns(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        codes, symbols = pd.factorize(rows["symbol"])
        return np.asarray(pd.Index(self.panel.symbols).get_indexer(symbols)[codes])

    def by_bar(self, bars: NDArray[np.intp], money: Any) -> Floats:
        """From the second bar on, as returns are."""
        return np.asarray(
            np.bincount(bars - self.first, np.asarray(money, float), len(self.equity))[1:] / self.equity[:-1]
        )

    def weights(self) -> Floats:
        """Of each holding, at each close of the run."""
        fills, events = self.run.fills, self.run.events
        shares = np.zeros(self.panel.close.shape)
        for rows, change in ((fills, signs(fills) * fills["quantity"]), (events, events["shares"])):
            np.add.at(shares, (self.bars(rows), self.columns(rows)), np.asarray(change, float))
        worth = np.cumsum(shares[self.first :], axis=0) * self.panel.last_close[self.first :]
        return np.asarray(np.nan_to_num(worth, copy=False) / self.equity[:, None])

    def borrowing(self) -> Floats:
        fees = self.run.events[self.run.events["event"] == "borrow-fee"]
        return self.by_bar(self.bars(fees), -fees["cash"])

    def costs(self, frictions: Frictions) -> dict[str, Floats]:
        fills, events, bars = self.run.fills, self.run.events, self.bars(self.run.fills)
        # The minimum commission is for the whole order, and all else in the fees is tax.
        so_far = fills.assign(value=fills["quantity"] * fills["price"]).groupby("order")[["value", "fees"]].cumsum()
        beyond = so_far["fees"] - np.maximum(so_far["value"] * frictions.commission, frictions.min_commission)
        beyond = beyond.where(beyond > HALF_A_CENT, 0)
        taxes = beyond - beyond.groupby(fills["order"]).shift(fill_value=0)
        return {
            COMMISSION: self.by_bar(bars, fills["fees"] - taxes),
            TAXES: self.by_bar(bars, taxes) + self.by_bar(self.bars(events), events["tax"]),
            SLIPPAGE: self.by_bar(bars, fills["slippage"]),
            BORROWING: self.borrowing(),
        }

    def delays(self, scores: Floats, obstacles: dict[str, str]) -> dict[str, Floats]:
        """Perold's shortfall: market orders, against having each in full at the close that it was decided on."""
        panel, orders = self.panel, self.run.orders
        fills = self.run.fills[["order", "date", "quantity", "price"]].rename(columns={"quantity": "filled"})
        rows = orders[orders["type"] == "market"].merge(fills, "left", ["order", "date"])
        bars, columns, side = self.bars(rows), self.columns(rows), signs(rows)
        filled, factor = np.nan_to_num(np.asarray(rows["filled"], float)), panel.factor[bars, columns]
        decided = panel.adjusted_close[bars - 1, columns] / factor
        late = np.nan_to_num(side * filled * (np.asarray(rows["price"], float) - decided))
        # An order may ask for more than the account could ever have paid for.
        missing = np.minimum(np.asarray(rows["quantity"]) - filled, self.equity[bars - 1 - self.first] / decided)

        steps = [GAP, LIMITS, VOLUME, LOTS]
        obstacle = rows["reason"].map({reason: steps.index(step) for reason, step in obstacles.items()}).astype(float)
        # A fill that had to wait, or the first after a suspension, owes its price to that.
        waited = np.where(panel.traded[bars - 1, columns], obstacle.groupby(rows["order"]).shift().fillna(0), 1)
        # What is left of an order misses the move of each bar that it waits for.
        spans = np.where(obstacle.notna(), self.waits_until(rows, bars, columns, scores) - bars + 1, 0)
        row = np.repeat(np.arange(len(rows)), spans)
        waiting = np.arange(len(row)) + (bars + spans - np.cumsum(spans))[row]
        moves = panel.adjusted_close[waiting, columns[row]] - panel.adjusted_close[waiting - 1, columns[row]]
        missed, cause = np.nan_to_num((side * missing / factor)[row] * moves), np.asarray(obstacle)[row]
        return {
            step: self.by_bar(bars, late * (waited == place)) + self.by_bar(waiting, missed * (cause == place))
            for place, step in enumerate(steps)
        }

    def waits_until(
        self, rows: pd.DataFrame, bars: NDArray[np.intp], columns: NDArray[np.intp], scores: Floats
    ) -> NDArray[np.intp]:
        """The last bar that each row speaks for. An order that is withdrawn for a newer view leaves no row."""
        goes_on = np.asarray(rows["status"].isin(["partial", "delayed"]))
        if not goes_on.any():
            return bars
        count, before = len(scores), pd.Series(bars - 1)
        scored = np.minimum.accumulate(np.where(np.isnan(scores), count - 1, np.arange(count)[:, None])[::-1])[::-1]
        withdrawn = np.fmin(scored[bars, columns], before.groupby(columns).shift(-1))
        ends = before.groupby(np.asarray(rows["order"])).shift(-1).fillna(withdrawn)
        return np.where(goes_on, np.maximum(ends, bars), bars).astype(np.intp)


def signs(rows: pd.DataFrame) -> NDArray[np.int64]:
    return np.where(rows["side"] == "buy", 1, -1)
