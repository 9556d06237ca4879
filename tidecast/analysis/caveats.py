"""What the data and the rules could not show, for the reader of a result."""

import numpy as np
import pandas as pd

from tidecast.analysis.accuracy import Accuracy
from tidecast.market.panel import Panel

SUSPECT_JUMP = 1.8
SUSPECT_IC = 0.15


def data_caveats(panel: Panel, first: int, held_at_end: list[str]) -> list[str]:
    notes = []
    symbols, boards = (
        np.array(panel.symbols),
        np.array([instrument.board for instrument in panel.instruments]),
    )
    if panel.simulated:
        notes.append("The market is simulated, with a signal planted in it. It says nothing about real ones.")
    if "plain" in boards:
        notes.append("No market rules or taxes were applied. To apply them, set data.market.")
    if "us" in boards:
        notes.append("Traded as US stocks, in whole shares. SEC and FINRA fees (about 0.003% of a sale) are left out.")
    if "index" in boards:
        notes.append("An index trades as a notional instrument, in fractional units and free of stock taxes.")
    if unadjusted := symbols[~panel.has_ex_dates & (boards != "index")].tolist():
        notes.append(
            f"The prices of {some(unadjusted)} are traded as given. With no adj_factor, pre_close or adj_close, "
            "dividends and splits count only if the prices are already adjusted for them."
        )
    if late := int(panel.fills_at_close[first + 1 :].sum()):
        notes.append(
            f"On {late:,} of {panel.traded[first + 1 :].sum():,} bars the open is missing or merely follows the "
            "previous close. There, fills and labels use the next close."
        )
    if ended := sorted(set(held_at_end) & set(symbols[~panel.listed[-1]])):
        notes.append(
            f"The bars of {some(ended)} end while held. Their last close counts, though a delisting may pay less."
        )
    adjusted = panel.adjusted_close
    days, columns = np.nonzero(np.abs(np.log(adjusted[first + 1 :] / adjusted[first:-1])) > np.log(SUSPECT_JUMP))
    if len(days):
        notes.append(
            f"{symbols[columns[0]]} jumps on {panel.dates[first + 1 + days[0]]} as if by a split or a wrong price "
            f"(such jumps in all: {len(days)}). Check the data."
        )
    return notes


def result_caveats(accuracy: Accuracy, orders: pd.DataFrame) -> list[str]:
    notes = []
    refused = orders["reason"][orders["status"] == "refused"]
    if orders.empty:
        notes.append("The strategy placed no orders.")
    elif len(refused) > len(orders) / 5:
        notes.append(f"{len(refused):,} of {len(orders):,} orders were refused, mostly: {refused.mode()[0]}.")
    if accuracy.skill and accuracy.skill.low > SUSPECT_IC:
        notes.append("Skill this high is almost unknown in real markets. Check that no input saw the future.")
    return notes


def some(symbols: list[str]) -> str:
    return ", ".join(symbols[:3]) + (f" and {len(symbols) - 3} more" if len(symbols) > 3 else "")
