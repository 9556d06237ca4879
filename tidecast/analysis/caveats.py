"""What the data and the rules could not show, for the reader of a result."""

import numpy as np

from tidecast.analysis.accuracy import Accuracy
from tidecast.errors import some
from tidecast.market.panel import Panel

SUSPECT_IC = 0.15


def data_caveats(panel: Panel, first: int) -> list[str]:
    notes = list(panel.notes)
    symbols, boards = (
        np.array(panel.symbols),
        np.array([instrument.board for instrument in panel.instruments]),
    )
    if panel.simulated:
        notes.append("The market is simulated, with a signal planted in it. It says nothing about real ones.")
    if "plain" in boards:
        notes.append(
            "No market rules or taxes were applied. To apply them, name each symbol, or its file, by its code, "
            "or set data.market."
        )
    if "us" in boards:
        notes.append("Traded as US stocks, in whole shares and with SEC and FINRA fees.")
    if "index" in boards:
        notes.append("An index trades as a notional instrument, in fractional units and free of stock taxes.")
    if unadjusted := symbols[~panel.has_ex_dates & (boards != "index")].tolist():
        notes.append(
            f"The prices of {some(unadjusted)} are traded as given. With no adj_factor, pre_close, adj_close or "
            "data.actions, "
            "dividends and splits count only if the prices are already adjusted for them."
        )
    if late := int(panel.fills_at_close[first + 1 :].sum()):
        notes.append(
            f"On {late:,} of {panel.traded[first + 1 :].sum():,} bars the open is missing or merely follows the "
            "previous close. There, fills and labels use the next close."
        )
    if jumps := [(bar, symbol) for bar, symbol in panel.jumps if bar > first]:
        notes.append(
            f"{jumps[0][1]} jumps on {panel.dates[jumps[0][0]]} as if by a split or a wrong price (such jumps in all: "
            f"{len(jumps)}), which distorts the strategy and its benchmark alike. Check the data, or give data.actions."
        )
    if len(symbols) > 1 and panel.members.all() and not panel.simulated:
        notes.append(
            "The symbols are taken as given. If they were picked with hindsight, as an index's present members are, "
            "the returns flatter. To trade the members of each day, give data.members."
        )
    return notes


def accuracy_caveats(accuracy: Accuracy) -> list[str]:
    if accuracy.skill and accuracy.skill.low > SUSPECT_IC:
        return ["Skill this high is almost unknown in real markets. Check that no input saw the future."]
    return []
