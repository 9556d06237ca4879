"""An account's run folder: a backtest's, but from the journal."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.analysis.trials import Trials
from tidecast.engine.money import SHARE, worth
from tidecast.engine.orders import ENTRY, Kind, Reason
from tidecast.engine.statement import Statement
from tidecast.errors import TidecastError, some
from tidecast.market.panel import Panel
from tidecast.workflows.account.record import Record, read_record
from tidecast.workflows.backtest import check_covers, choose_benchmark, evaluate, resolved
from tidecast.workflows.outputs import check_free
from tidecast.workflows.result import Result

AS_RECORDED = "as the user recorded it"


@dataclass(frozen=True, repr=False)
class AccountResult(Result):
    counts: dict[str, int]

    @property
    def summary(self) -> dict[str, Any]:
        """The journal does not count training windows."""
        return super().summary | {"training_windows": None, "paper": self.counts}


def report(account: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> AccountResult:
    if out is not None:
        check_free(Path(out))
    record = read_record(account)
    settings, panel, first, scores = record.settings, record.panel, record.first, record.scores
    statement, notes = as_recorded(record), account_notes(record)
    yardstick = benchmark_for(record, notes)
    model, strategy = (record.sections[name]["name"].rpartition(":")[2] for name in ("model", "strategy"))
    title = f"Paper account, {model} with {strategy}"
    traded = evaluate(title, settings, panel, scores, first, statement, yardstick, notes)
    # Today's strategy need not be the one that traded, so it is not run again.
    frictions = traded.frictions._replace(in_fractions=lambda: None) if traded.frictions else None
    # Variants were chosen among on past bars, which are those that a replay trades.
    trials = Trials((record.deliveries["replayed"] and settings.report.trials) or 1)
    evaluation = replace(traded, frictions=frictions, trials=trials)
    counts = {"decisions": record.deliveries.total(), "recorded_fills": len(record.recorded)}
    counts |= {name.replace(" ", "_"): record.deliveries[name] for name in ("sent", "never sent", "replayed")}
    result = AccountResult(resolved(settings, panel), evaluation, 0, 0, 0, {}, counts)
    if out is not None:
        result.save(out)
    return result


def as_recorded(record: Record) -> Statement:
    """With each fill that the user recorded in place of the simulated ones and their corrections."""
    entries, numbers = record.entries.copy(), [order for order, _, _ in record.recorded]
    kept = ~np.isin(entries["order"], numbers)
    for order, quantity, price in record.recorded:
        places = np.flatnonzero(entries["order"] == order)
        rows = entries[places]
        place = places[np.argmax((rows["shares"] != 0) & (rows["kind"] != Kind.CORRECTION))]
        real, side, tax = np.zeros(1, ENTRY), int(rows["side"][0]), rows["tax"].sum()
        for name in ("bar", "due", "order", "column", "kind", "side"):
            real[name] = entries[name][place]
        fees = -side * worth(quantity, price) - rows["cash"].sum()
        real[["quantity", "shares", "price", "fees", "tax"]] = rows["quantity"][0], side * quantity, price, fees, tax
        real["reason"], real["done"] = Reason.CANCELLED if quantity < rows["quantity"][0] else Reason.FILLED, True
        entries[place], kept[place] = real[0], True
    return replace(replace(record, entries=entries[kept]).statement, reasons=dict.fromkeys(numbers, AS_RECORDED))


def account_notes(record: Record) -> list[str]:
    deliveries, entries, symbols = record.deliveries, record.entries, record.panel.symbols
    notes = [
        f"Decisions: {deliveries.total():,}, of which {deliveries['sent']:,} sent in time, "
        f"{deliveries['never sent']:,} never sent and {deliveries['replayed']:,} replayed."
        + " All were filled as in a backtest, sent or not."
        * (deliveries.total() > deliveries["sent"])
    ]
    opening = entries[entries["kind"] == Kind.OPENING][["shares", "column"]].tolist()
    if held := [f"{shares / SHARE:,.12g} {symbols[column]}" for shares, column in opening]:
        notes.append(f"The account opened with {some(held)}, valued at that close. events.csv lists each.")
    if own := [
        f"order {order} as {quantity / SHARE:,.12g}" + f" at {price:g}" * bool(quantity)
        for order, quantity, price in record.recorded
    ]:
        notes.append(
            f"Fills that you recorded replace the simulated ones: {some(own, '; ')}. "
            "The equity follows each from the bar on which it was booked."
        )
    return notes


def benchmark_for(record: Record, notes: list[str]) -> tuple[str, Panel]:
    """The journal does not hold a benchmark's own bars, and a file that has gone stale should not cost the report."""
    data, panel = record.settings.data, record.panel
    try:
        name, bars = choose_benchmark(data, panel)
        check_covers(bars, panel, record.first)
    except TidecastError as error:
        name, bars = choose_benchmark(data.model_copy(update={"benchmark": None}), panel)
        notes.append(f"{name} stands in for data.benchmark. {error}")
    return name, bars
