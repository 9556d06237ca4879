"""An account's orders on their way to a person: as words, as a CSV file and to a phone."""

import json
import logging
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tidecast.analysis.spreadsheet import as_csv
from tidecast.engine.journal.store import Journal
from tidecast.engine.slips import as_frame
from tidecast.errors import TidecastError, needing
from tidecast.folders import write_whole
from tidecast.workflows.paper.trader import Decision, last_decision

ORDERS, HEALTH = "next_orders.csv", "health.json"
MOST_LISTED = 20


def in_words(decision: Decision) -> str:
    """A line for each order, which reads well on a phone."""
    marks = {"provisional": " Provisional, until the news is in.", "never sent": " Never sent: their bar had begun."}
    count = f"{len(decision.orders)} order{'s' * (len(decision.orders) > 1)}" if decision.orders else "No orders"
    head = f"{count} after {decision.time.replace('T', ' ')}. Equity {decision.equity:,.2f}, cash {decision.cash:,.2f}."
    return "\n".join(
        [
            head + marks.get(decision.delivery, "") * bool(decision.orders or decision.delivery == "provisional"),
            *map(line, decision.orders),
            *(f"Cannot {each['side']} {each['symbol']}: {each['reason']}" for each in decision.impossible),
        ]
    )


def heading(order: dict[str, Any]) -> str:
    return f"#{order['order']} {order['side'].upper()} {order['quantity']:,.12g} {order['symbol']}"


def tell_of_missed(journal: Journal, decisions: Sequence[Decision]) -> None:
    """Of decisions whose next bar has been settled. Later orders take their fills for granted."""
    unsent = {order["order"]: order for past in decisions if past.delivery == "never sent" for order in past.orders}
    filled = (
        journal.run('SELECT DISTINCT "order" FROM entries WHERE "order" >= ? AND shares', min(unsent)) if unsent else []
    )
    if missed := [heading(unsent[number]) for (number,) in sorted(filled) if number in unsent]:
        more = f" and {len(missed) - MOST_LISTED:,} more, in `tidecast paper report`" * (len(missed) > MOST_LISTED)
        journal.notice(
            "fill",
            f"Never sent, but filled on paper: {', '.join(missed[:MOST_LISTED])}{more}. "
            "For each that you did not place, run `tidecast paper fill NUMBER 0`.",
        )


def line(order: dict[str, Any]) -> str:
    def price(key: str) -> str:
        return (
            f"{order[key]:,.2f}"
            if round(order[key], 2) == order[key] or order[key] > 100
            else f"{order[key]:.4f}".rstrip("0")
        )

    name = " ".join(order["name"].split())  # a line of its own could pass for another order
    what = f"{heading(order)} {name}".strip()
    level = f" {price('price')}" if order["price"] else ""
    band = f", limits {price('lower_limit')} to {price('upper_limit')}" if order["lower_limit"] else ""
    fees = f"fees about {order['fees']:,.2f}"
    return f"{what}: {order['type']}{level}, last {price('reference')}{band}, {fees}; {order['reason']}"


def write_orders(folder: Path, decision: Decision) -> None:
    table = as_frame(decision.orders).assign(after=decision.time, status=decision.delivery)
    write_whole(folder / ORDERS, lambda draft: draft.write_bytes(as_csv(table, "%.15g")))


def notify(urls: Sequence[str], title: str, body: str) -> None:
    if not urls:
        return
    with needing("paper.notify", "apprise"):
        import apprise
    logging.getLogger("apprise").disabled = True  # its messages quote the URL
    services = apprise.Apprise()
    for place, url in enumerate(urls, 1):
        if not services.add(url):
            raise TidecastError(f"paper.notify: Apprise cannot read URL number {place}. Check it against its wiki.")
    if not services.notify(body, title, body_format=apprise.NotifyFormat.TEXT):
        raise TidecastError("The notification was not delivered. Check paper.notify; the next run tries again.")


def deliver(journal: Journal, urls: Sequence[str]) -> None:
    """The last decision and any new notices. A crash may send them twice, but never loses them."""
    decision, sent = last_decision(journal), journal.fact("notified") or {}
    if decision and decision.time != sent.get("time"):
        write_orders(journal.folder, decision)
    notices = journal.run("SELECT rowid, kind, text FROM notices WHERE rowid > ?", sent.get("notice", 0))
    is_due = decision and decision.time != sent.get("time") and decision.delivery == "sent"
    parts = [in_words(decision)] if decision and is_due and (decision.orders or decision.ends_day) else []
    if parts := parts + [text for _, kind, text in notices if kind != "message"]:
        notify(urls, title_of(journal.folder), "\n".join(parts))
    journal.state(
        "notified", {"time": decision and decision.time, "notice": notices[-1][0] if notices else sent.get("notice", 0)}
    )


def title_of(folder: Path) -> str:
    """Apprise escapes the body for each service, but not the title."""
    return "Tidecast: " + re.sub(r"[^\w .-]", "-", folder.resolve().name)


def write_health(folder: Path, state: str, detail: str | None, feeds: Sequence[Any] = ()) -> None:
    """Beside the journal, which a look that finds nothing new leaves as it is."""
    health = {
        "at": datetime.now(UTC),
        "pid": os.getpid(),
        "state": state,
        "detail": detail,
        "feeds": [vars(f) for f in feeds],
    }
    write_whole(folder / HEALTH, lambda draft: draft.write_text(json.dumps(health, default=str)))
