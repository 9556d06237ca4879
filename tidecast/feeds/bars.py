"""Builds the panel from the user's bars and the tables beside them."""

from dataclasses import replace

import numpy as np

from tidecast.errors import TidecastError
from tidecast.feeds.actions import load_actions
from tidecast.feeds.cells import giving_back
from tidecast.feeds.factors import with_actions, with_references
from tidecast.feeds.inspection import inspect
from tidecast.feeds.layout import lay_out
from tidecast.feeds.members import load_members
from tidecast.feeds.oddities import check_jumps
from tidecast.feeds.rows import Rows
from tidecast.feeds.settings import Data
from tidecast.market.panel import Panel
from tidecast.market.rules import Rulebook


@giving_back()
def load_bars(data: Data, rules: Rulebook | None = None) -> Panel:
    found = inspect(data)
    refuse_faults(found.rows)
    check_jumps(found.rows, found.bars, found.bases)
    panel = lay_out(found, data, rules or Rulebook())
    if data.actions is not None:
        declared, undeclared = load_actions(data.actions, panel)
        panel = replace(with_actions(panel, declared), notes=panel.notes + undeclared)
    if data.members is not None:
        members, absent = load_members(data.members, panel)
        panel = replace(panel, members=members, notes=panel.notes + absent)
    return with_references(replace(panel, jumps=jumps_in(found.rows, panel)))


def jumps_in(rows: Rows, panel: Panel) -> tuple[tuple[int, str], ...]:
    """Those that no row of the actions explains."""
    found = [row for finding in rows.findings if finding.kind == "jump" for row in finding.rows]
    bars, symbols = np.searchsorted(panel.dates, rows.moments[found]).tolist(), panel.symbols
    declared = {(bar, symbols[column]) for bar, column in panel.declared[["bar", "column"]].tolist()}
    return tuple(sorted(set(zip(bars, map(rows.symbol, found), strict=True)) - declared))


def refuse_faults(rows: Rows) -> None:
    if faults := [finding for finding in rows.findings if finding.stops]:
        row, count = int(faults[0].rows.min()), sum(len(fault.rows) for fault in faults)
        more = f" `tidecast data check` lists all {count:,} problems." if count > 1 else ""
        raise TidecastError(f"{rows.place(row)}: {faults[0].say(row)}{more}")
