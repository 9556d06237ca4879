"""What was read from files of bars, and all that is wrong with them, symbol by symbol."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.errors import TidecastError
from tidecast.feeds.basis import EX_DATE_COLUMNS, Basis
from tidecast.feeds.inspection import Inspection, inspect
from tidecast.feeds.intraday import length_of
from tidecast.feeds.oddities import check_calendar, check_jumps
from tidecast.feeds.rows import Positions, Rows
from tidecast.feeds.settings import Data
from tidecast.feeds.sources import expand, is_sample
from tidecast.feeds.table import Table

SHOWN_IN_FULL = 3  # of each kind of problem; the others by line alone
PRICES = {"forward": "forward-adjusted", "backward": "backward-adjusted", "unknown": "raw or adjusted"}

Report = dict[str, Any]


def check_data(files: Sequence[str], overrides: Sequence[str] = ()) -> list[Report]:
    """One report for each symbol of each file. A file that cannot be read at all has one, with no symbol."""
    data, reports = settings(overrides) if overrides else Data(), list[Report]()
    for name in files:
        source = name if is_sample(name) else Path(name).expanduser()
        try:
            parts = [name] if is_sample(name) else [part for part, _ in expand(source)]
        except TidecastError:
            parts = [source]
        for part in parts:
            try:
                reports += report(inspect(data.model_copy(update={"bars": part})))
            except TidecastError as error:
                reports.append(without_bars(str(part), None, [problem("unreadable", True, None, str(error))]))
    return reports


def settings(overrides: Sequence[str]) -> Data:
    # These bring in every model and strategy, which takes longer than most checks.
    from tidecast.workflows.choices import parse
    from tidecast.workflows.config_file import parse_overrides

    sections = parse_overrides(overrides)
    if set(sections) != {"data"}:
        raise TidecastError("--set: only the [data] settings bear on reading. Write data.KEY=VALUE.")
    return parse("data", Data, sections["data"])


def stops_backtest(reports: Sequence[Report]) -> bool:
    return any(found["severity"] == "error" for report in reports for found in report["problems"])


def problem(kind: str, stops: bool, line: int | None, message: str) -> Report:
    return {"line": line, "kind": kind, "severity": "error" if stops else "warning", "message": message}


def without_bars(file: str, symbol: str | None, problems: list[Report]) -> Report:
    ends = dict.fromkeys(["first_date", "last_date", "first_close", "last_close"])
    return {"file": file, "symbol": symbol, "rows": 0, **ends, "problems": problems}


def report(found: Inspection) -> Iterator[Report]:
    rows, (table,) = found.rows, found.rows.tables
    check_jumps(rows, found.bars, found.bases)
    padded = not found.asked.all() or sum(map(len, found.bars)) < len(rows.codes)
    check_calendar(rows, rows.by_symbol(found.asked) if padded else found.bars)
    problems: dict[int, list[Report]] = {}
    for finding in rows.findings:
        for row in finding.rows.tolist():
            entry = problem(finding.kind, finding.stops, int(rows.lines[row]), finding.say(row))
            problems.setdefault(int(rows.codes[row]), []).append(entry)
    # A row whose symbol cannot be read may be any symbol's.
    shared, size = problems.get(-1, []), len(rows.instruments)
    asked, blank = (
        np.bincount(rows.codes[m], minlength=size) for m in (found.asked, found.asked & np.isnan(rows["close"]))
    )
    listed = [code for code in range(size) if asked[code] or code in problems]
    for code in listed:
        own = sorted(problems.get(code, []) + (shared if code == listed[0] else []), key=lambda entry: entry["line"])
        entry = without_bars(table.name, rows.instruments[code].symbol, own)
        if len(bars := found.bars[code]):
            entry |= extent(rows, bars, found.intraday) | reading(table, found.bases[code])
        yield entry | {"market": rows.instruments[code].market, "placeholder_rows": int(blank[code]), "problems": own}
    if not listed or not (any(map(len, found.bars)) or rows.findings):
        yield without_bars(
            table.name, None, shared or [problem("unreadable", True, None, "there are no bars with a close.")]
        )


def extent(rows: Rows, bars: Positions, intraday: bool) -> Report:
    first, last = bars[0], bars[-1]
    return {
        "rows": len(bars),
        **{"first_date": rows.when(first), "last_date": rows.when(last)},
        **{"first_close": float(rows["close"][first]), "last_close": float(rows["close"][last])},
        "bar_length": length_of(rows.moments[bars[:100]], intraday),
    }


def reading(table: Table, basis: Basis) -> Report:
    columns, facts = table.header.written, table.facts
    units = {"volume": basis.volume_unit, "amount": basis.amount_unit}
    return {
        "columns": columns,
        **{fact: facts.get(fact) for fact in ("encoding", "separator", "sheet", "date_order")},
        **{f"{c}_unit": unit * facts.get(f"{c}_unit", 1) if c in columns else None for c, unit in units.items()},
        "prices": basis.prices,
        "evidence": basis.evidence,
        "ex_dates_from": next((column for column in EX_DATE_COLUMNS if column in columns and not basis.adjusted), None),
    }


def as_lines(reports: Sequence[Report]) -> Iterator[str]:
    for file, group in groupby(reports, lambda report: report["file"]):
        yield file
        for number, report in enumerate(group):
            if not number and report["rows"]:
                facts = [f"{k} {report[k]!r}" for k in ("encoding", "separator", "sheet", "date_order") if report[k]]
                yield from [f"  Read with {', '.join(facts)}"] * bool(facts)
                yield "  Columns: " + ", ".join(f"{ours} = {theirs}" for ours, theirs in report["columns"].items())
            yield from summary(report)
            yield from problem_lines(report["problems"])
    yield "The errors would stop a backtest." if stops_backtest(reports) else "Nothing here would stop a backtest."


def summary(report: Report) -> Iterator[str]:
    if not report["rows"]:
        yield f"  {report['symbol'] or 'No symbol'}: no bars"
        return
    yield (
        "  {symbol} ({market}): {rows:,} bars of {bar_length}, from {first_date} at {first_close:.8g} to {last_date} "
        "at {last_close:.8g}".format(**report)
    ) + (f"; rows without a close: {report['placeholder_rows']:,}" if report["placeholder_rows"] else "")
    parts = [f"Prices {PRICES.get(report['prices'], report['prices'])} ({report['evidence']})"]
    parts += [f"ex-dates from {report['ex_dates_from']}"] * bool(report["ex_dates_from"])
    parts += [f"{c} in units of {report[f'{c}_unit']:,.10g}" for c in ("volume", "amount") if report[f"{c}_unit"]]
    yield f"    {'; '.join(parts)}"


def problem_lines(problems: Sequence[Report]) -> Iterator[str]:
    kinds: dict[tuple[str, str], list[Report]] = {}
    for entry in problems:
        kinds.setdefault((entry["severity"], entry["kind"]), []).append(entry)
    for (severity, kind), entries in sorted(kinds.items()):
        for entry in entries[:SHOWN_IN_FULL]:
            yield f"    {severity}{', line ' + str(entry['line']) if entry['line'] else ''}: {entry['message']}"
        if lines := [entry["line"] for entry in entries[SHOWN_IN_FULL:]]:
            runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)
            spans = ", ".join(str(run[0]) if run[0] == run[-1] else f"{run[0]}-{run[-1]}" for run in runs)
            yield f"    {severity}, {kind} again on lines {spans}"
