"""Market orders: each is good for one session, and records what became of it."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]
Record = Any  # one row of such an array, which compiled code changes in place

ORDER = np.dtype(
    [
        ("day", np.int64),  # of the session
        ("column", np.int64),
        ("side", np.int64),
        ("quantity", np.int64),
        ("filled", np.int64),
        ("price", np.float64),
        ("fees", np.int64),
        ("slippage", np.int64),
        ("reason", np.int64),
    ]
)
BUY, SELL = 1, -1


class Reason(IntEnum):
    PENDING = 0
    FILLED = 1
    NO_TRADE = 2
    LIMIT_UP = 3
    LIMIT_DOWN = 4
    ODD_LOT = 5
    CASH = 6
    NOT_HELD = 7
    T_PLUS_ONE = 8
    CANCELLED = 9


EXPLANATIONS = {
    Reason.FILLED: "",
    Reason.NO_TRADE: "suspended or not listed",
    Reason.LIMIT_UP: "at the upper price limit",
    Reason.LIMIT_DOWN: "at the lower price limit",
    Reason.ODD_LOT: "only whole lots trade",
    Reason.CASH: "not enough cash",
    Reason.NOT_HELD: "more than is held: no short selling",
    Reason.T_PLUS_ONE: "T+1: shares bought today sell tomorrow",
    Reason.CANCELLED: "cancelled by the strategy",
}
