"""A paper account at one moment, in the same words for the terminal and the live page."""

import re
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from tidecast.analysis.tables import Figures, show
from tidecast.analysis.terminal import as_table

FORMAT_VERSION = 1
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # which a terminal would obey
DELIVERIES = {
    "sent": "sent",
    "never sent": "never sent",
    "replayed": "replayed, and not to be placed",
    "undecided": "still to be decided",
}

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Status:
    """Plain values, for JSON. Bars are on the exchange's clock, and all other moments in UTC."""

    account: str
    simulated: bool  # its bars
    first_bar: str
    last_bar: str
    equity: float
    cash: float
    owed: float  # dividends that are not paid yet
    total_return: float
    holdings: Rows  # symbol, name, shares, entry, price, value, gain
    delivery: str  # of the last bar's decision: a key of DELIVERIES
    orders: Rows
    orders_in_words: str
    trained_until: str | None
    forecasts_after: str | None  # the bar
    forecasts: Rows  # symbol, name, score
    headlines: Rows  # known_at, symbol, text, score
    health: dict[str, Any]  # state, detail, at, feeds
    notices: Rows  # at, kind, text
    set_aside: int  # messages
    format_version: int = FORMAT_VERSION


def moment(text: str | None) -> str:
    return text[:19].replace("T", " ") if text else "never"


def named(row: dict[str, Any]) -> str:
    return f"{row['symbol']} {row['name']}".strip()


def sentences(status: Status) -> dict[str, str]:
    health, owed = status.health, f" Dividends owed {status.owed:,.2f}." * bool(status.owed)
    heard = f", as of {moment(health['at'])} UTC" if health["at"] else ""
    return {
        "simulated": "Simulated data" * status.simulated,
        "account": f"{status.account}, from {moment(status.first_bar)} to {moment(status.last_bar)}",
        "money": f"Equity {status.equity:,.2f} ({status.total_return:+z.2%}), cash {status.cash:,.2f}.{owed}",
        "health": f"Health: {health['state']}{heard}. {health['detail'] or ''}".strip(),
        "delivery": f"Next orders: {DELIVERIES[status.delivery]}",
        "orders": status.orders_in_words,
        "model": f"The model learnt from bars up to {status.trained_until}." * bool(status.trained_until),
        "aside": f"Messages set aside: {status.set_aside:,}." * bool(status.set_aside),
    }


def tables(status: Status) -> dict[str, Figures]:
    def price(value: float) -> str:
        return f"{value:,.2f}" if value >= 10 else f"{value:.3f}"

    holdings = [
        (named(h), f"{h['shares']:,.12g}", price(h["price"]), f"{h['value']:,.2f}", f"{h['gain']:+z,.2f}")
        for h in status.holdings
    ]
    headlines = [
        (moment(h["known_at"])[:16], h["symbol"] or "market", show(h["score"], "{:+.2f}"), h["text"][:300])
        for h in status.headlines
    ]
    feeds = [(f["feed"], moment(f["succeeded"]), f["error"] or f"{f['new']:,} new") for f in status.health["feeds"]]
    return {
        "holdings": Figures(("Holding", "Shares", "Last", "Value", "Gain"), holdings),
        "forecasts": Figures(
            (f"After {moment(status.forecasts_after)}", "Forecast"),
            [(named(f), f"{f['score']:+.4g}") for f in status.forecasts],
        ),
        "headlines": Figures(("Known, UTC", "Symbol", "Score", "Headline"), headlines),
        "feeds": Figures(("Feed", "Last good poll, UTC", "Last poll"), feeds),
        "notices": Figures(("Noticed, UTC", "What"), [(moment(n["at"])[:16], n["text"]) for n in status.notices]),
    }


def print_status(status: Status, console: Console) -> None:
    said, figures = sentences(status), tables(status)

    def say(text: str, style: str = "") -> None:
        if text:
            console.print(CONTROLS.sub(" ", text), style=style, soft_wrap=True)

    def tabulate(name: str) -> None:
        if rows := [tuple(CONTROLS.sub(" ", cell) for cell in row) for row in figures[name].rows]:
            console.print(as_table(Figures(figures[name].header, rows)))

    say(said["simulated"], "bold magenta")
    say(said["account"], "dim")
    say(said["money"] + " No holdings." * (not status.holdings), "bold")
    tabulate("holdings")
    say(f"\n{said['delivery']}", "bold")
    say(said["orders"])
    console.print()
    say(said["model"])
    say(said["health"], "" if status.health["state"] in ("ok", "running") else "bold red")
    tabulate("feeds")
    say(said["aside"])
    for when, text in figures["notices"].rows:
        say(f"{when} UTC: {text}")
