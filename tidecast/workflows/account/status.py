"""How an account stands now, read from the end of its journal."""

import json
import os
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.analysis.status import Rows, Status
from tidecast.engine.journal.reading import newest_first, snapshot
from tidecast.engine.journal.store import Journal
from tidecast.engine.money import SHARE, UNIT, worth
from tidecast.market.symbols import SIMULATED
from tidecast.workflows.paper.history import latest
from tidecast.workflows.paper.outbox import HEALTH, in_words
from tidecast.workflows.paper.trader import last_decision

GRACE = 60  # seconds, by which a heartbeat may be late
MOST_NOTICES, MOST_HEADLINES, MOST_POINTS = 5, 30, 1500
HEADLINES = (
    "SELECT known_at, symbol, text, score FROM headlines WHERE time {} ORDER BY time DESC, known_at DESC LIMIT ?"
)


def status(account: str | os.PathLike[str]) -> Status:
    with snapshot(Path(account)) as journal:
        return Watch().status(journal)


class Watch:
    """Keeps its sums, so that a second look reads only the rows that have come since."""

    def __init__(self) -> None:
        self.start_over(None)

    def start_over(self, account: str | None) -> None:
        self.account, self.read, self.cash = account, {"entries": 0, "blocks": 0}, 0
        self.shares: Counter[str] = Counter()
        self.owed: list[tuple[str, int]] = []
        self.closes: dict[str, float] = {}  # of the holdings

    def catch_up(self, journal: Journal) -> None:
        ends = {table: journal.value(f"SELECT MAX(rowid) FROM {table}") or 0 for table in self.read}
        if self.account != journal.fact("id") or any(ends[table] < self.read[table] for table in ends):
            self.start_over(journal.fact("id"))  # another account, or a backup, has taken its place
        since, shares = self.read["entries"], self.shares.copy()
        sums = journal.run("SELECT symbol, SUM(shares), SUM(cash) FROM entries WHERE rowid > ? GROUP BY symbol", since)
        owed = journal.run("SELECT paid, cash FROM entries WHERE rowid > ? AND paid IS NOT NULL", since)
        shares.update({symbol: change for symbol, change, _ in sums})
        held = {symbol for symbol, count in shares.items() if count}
        closes = {symbol: close for symbol, close in self.closes.items() if symbol in held}
        closes |= last_closes(journal, held, self.read["blocks"])
        self.closes = closes | last_closes(journal, held - closes.keys(), 0)
        self.cash += sum(cash for _, _, cash in sums)
        self.read, self.shares, self.owed = ends, shares, self.owed + owed

    def status(self, journal: Journal) -> Status:
        self.catch_up(journal)
        ((first, capital),) = journal.run("SELECT time, equity FROM steps ORDER BY time LIMIT 1")
        ((last, delivery),) = journal.run("SELECT time, delivery FROM steps ORDER BY time DESC LIMIT 1")
        names = {symbol: listing["instrument"]["name"] for symbol, listing in journal.fact("listings").items()}
        positions, holdings = journal.fact("books")["positions"], []
        # From the entries and not the last step, after which a recorded fill may have been booked.
        equity = cash = journal.fact("cash") + self.cash
        for symbol, price in self.closes.items():
            units, entry = self.shares[symbol], positions[symbol]["price"]
            equity += (value := worth(units, price))
            holdings.append(
                {"symbol": symbol, "name": names[symbol], "shares": units / SHARE, "entry": entry, "price": price}
                | {"value": value / UNIT, "gain": (value - worth(units, entry)) / UNIT}
            )
        owed = sum(amount for day, amount in self.owed if day > last[:10])
        decision = last_decision(journal) if delivery else None
        scored, forecasts = last_forecasts(journal, names)
        return Status(
            account=journal.folder.resolve().name,
            simulated=any(map(SIMULATED.fullmatch, names)),
            first_bar=first,
            last_bar=last,
            equity=equity / UNIT,
            cash=(cash - owed) / UNIT,
            owed=owed / UNIT,
            total_return=equity / capital - 1,
            holdings=sorted(holdings, key=lambda holding: (-abs(holding["value"]), holding["symbol"])),
            delivery=delivery or "undecided",
            orders=decision.orders if decision else [],
            orders_in_words=in_words(decision) if decision else "The decision waits until the news is in.",
            trained_until=journal.value(
                "SELECT trained_until FROM steps WHERE delivery IS NOT NULL ORDER BY time DESC LIMIT 1"
            ),
            forecasts_after=scored,
            forecasts=forecasts,
            headlines=[
                *records(journal, HEADLINES.format("IS NULL"), MOST_HEADLINES // 3),
                *records(journal, HEADLINES.format("> ''"), MOST_HEADLINES),
            ],
            health=health_of(journal),
            notices=latest_notices(journal),
            set_aside=journal.value("SELECT COUNT(*) FROM notices WHERE kind = 'message'"),
        )


def records(journal: Journal, statement: str, *values: Any) -> Rows:
    cursor = journal.connection.execute(statement, values)
    return [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in cursor]


def latest_notices(journal: Journal) -> Rows:
    """A flood of bad messages hides no other notice."""
    newest = "SELECT rowid FROM notices WHERE kind {} 'message' ORDER BY rowid DESC LIMIT ?1"
    chosen = f"rowid IN ({newest.format('=')}) OR rowid IN ({newest.format('!=')})"
    return records(journal, f"SELECT at, kind, text FROM notices WHERE {chosen} ORDER BY rowid DESC", MOST_NOTICES)


def last_closes(journal: Journal, symbols: set[str], after: int) -> dict[str, float]:
    found: dict[str, float] = {}
    for block in newest_first(journal, "bars", "close", after) if symbols else ():
        closes = zip(block.symbols, latest(block.field("close")).tolist(), strict=True)
        found = {symbol: close for symbol, close in closes if symbol in symbols and close == close} | found
        if len(found) == len(symbols):
            break
    return found


def last_forecasts(journal: Journal, names: dict[str, str]) -> tuple[str | None, Rows]:
    """Their bar, and the highest first."""
    if not (shown := next(newest_first(journal, "briefings", "score"), None)):
        return None, []
    scores = shown.field("score")[-1]
    return str(shown.dates[-1]), [
        {"symbol": shown.symbols[column], "name": names[shown.symbols[column]], "score": float(scores[column])}
        for column in np.argsort(-scores, kind="stable")
        if np.isfinite(scores[column])
    ]


def equity_curve(journal: Journal, now: Status) -> list[tuple[str, float]]:
    """At even steps, if there are many."""
    count = journal.value("SELECT MAX(rowid) FROM steps")
    rows = json.dumps(list(range(1, count, 1 + count // MOST_POINTS)))
    points = journal.run("SELECT time, equity FROM steps WHERE rowid IN (SELECT value FROM json_each(?))", rows)
    return [*((time, equity / UNIT) for time, equity in sorted(points)), (now.last_bar, now.equity)]


def health_of(journal: Journal) -> dict[str, Any]:
    """A loop that is killed leaves "running" behind."""
    try:
        written = json.loads((journal.folder / HEALTH).read_bytes())
        at = datetime.fromisoformat(written["at"]).astimezone(UTC)
        health = {key: written[key] for key in ("state", "detail", "feeds")} | {"at": at.isoformat(timespec="seconds")}
    except (OSError, ValueError, KeyError, TypeError):
        return {"state": "unknown", "detail": f"The next step writes {HEALTH} anew.", "feeds": [], "at": None}
    if health["state"] == "running" and (datetime.now(UTC) - at).total_seconds() > GRACE:
        health |= {"state": "stopped", "detail": "The loop has given no sign since. `tidecast paper run` resumes it."}
    return health
