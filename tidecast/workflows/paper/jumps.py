"""A split or bonus issue that the data does not tell of. Booked as a price move, it would be a loss for good."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd

from tidecast.feeds.bars import load_bars
from tidecast.feeds.settings import Data
from tidecast.feeds.streams.messages import Bar
from tidecast.workflows.paper.history import History

WORTH_A_LOOK = 0.1  # no smaller move is taken for a jump


def jumping(history: History, time: datetime, bars: Iterable[Bar]) -> list[str]:
    """The symbols among these coming bars that would jump with no ex-date. The reader of files is the judge."""
    panel, columns, found = history.panel, history.panel.columns, []
    for bar in bars:
        column = columns[bar.symbol]
        if bar.action or not (bar.close and history.has_traded(bar)):
            continue
        if abs(bar.close / panel.last_close[-1, column] - 1) > WORTH_A_LOOK:
            past, instrument = history.block.under([bar.symbol]), panel.instruments[column]
            blocks = past, history.as_row(time, [bar], past)
            rows = {"date": np.concatenate([block.dates for block in blocks]), "symbol": bar.symbol}
            rows["close"] = np.concatenate([block.field("close") * block.field("factor") for block in blocks])[:, 0]
            # An A-share is judged by its board's limit, and the user may have named the board.
            board = pd.DataFrame({"symbol": [bar.symbol], "board": instrument.board}) if panel.market == "cn" else None
            read = load_bars(Data(bars=pd.DataFrame(rows).dropna(), market=panel.market, instruments=board))
            found += [symbol for place, symbol in read.jumps if place == len(read.dates) - 1]
    return found
