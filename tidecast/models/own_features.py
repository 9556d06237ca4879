"""Features from a user's function, which is given one symbol's bars as a DataFrame."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats
from tidecast.models.features import PRICES, History
from tidecast.usercode import describe_failure


def as_frame(history: History) -> pd.DataFrame:
    columns = {name: history.price(name) for name in PRICES} | {"volume": history.volume}
    columns |= {name: history.extra(name) for name in history.panel.extras}
    return pd.DataFrame(columns, pd.DatetimeIndex(history.panel.dates[history.bars], name="date"))


def call(function: Callable[..., Any], frame: pd.DataFrame) -> Floats:
    try:
        made = function(frame.copy())
        # By date, so that rows which the function dropped are missing and not shifted.
        dated = isinstance(getattr(made, "index", None), pd.DatetimeIndex)
        table = np.asarray(made.reindex(frame.index) if dated else pd.DataFrame(made), float)
    except Exception as error:
        raise TidecastError(f"model.features: {describe_failure(error)}") from error
    if len(table) != len(frame):
        raise TidecastError(
            f"model.features: the function gave {len(table)} rows for {len(frame)} bars. Give one for each."
        )
    return table.reshape(len(frame), -1)


def check_looks_back(function: Callable[..., Any], history: History) -> None:
    frame = as_frame(history)
    whole = call(function, frame)
    for count in {max(int(share * len(frame)), 1) for share in (0.5, 0.61, 0.73, 0.87, 0.99)}:
        part = call(function, frame[:count])
        changed = (
            ~np.isclose(part, whole[:count], rtol=1e-7, atol=1e-12, equal_nan=True)
            if part.shape == whole[:count].shape
            else np.ones((1, 1))
        )
        for row, place in np.argwhere(changed)[:1]:
            raise TidecastError(
                f"model.features: the function sees the future. Its column {place + 1} on {frame.index[row]:%Y-%m-%d} "
                f"changes when the bars after {frame.index[count - 1]:%Y-%m-%d} are cut off. Use no centred window, "
                "negative shift or statistic of the whole series."
            )
