"""A paper account's live page. It comes empty, and asks for its contents again and again."""

from typing import Any

from tidecast.analysis.charts import STRATEGY
from tidecast.analysis.report import render_page
from tidecast.analysis.status import Status, sentences, tables

REFRESH = 2  # seconds


def render_dashboard(account: str) -> str:
    line = {"x": [], "y": [], "name": "Equity", "line": {"color": STRATEGY, "width": 1.5}}
    # With a revision that never changes, a zoom outlasts each refresh.
    layout = {"yaxis": {"hoverformat": ",.2f"}, "xaxis": {"type": "date"}, "uirevision": 1}
    drawn = {"equity": {"data": [line], "layout": layout}}
    return render_page("dashboard.html", drawn, account=account, refresh=REFRESH)


def contents(status: Status, curve: list[tuple[str, float]]) -> dict[str, Any]:
    """By the names of the page's elements."""
    return {
        "state": status.health["state"],
        "texts": sentences(status),
        "tables": {name: [figures.header, *figures.rows] for name, figures in tables(status).items()},
        "curve": {"x": [time for time, _ in curve], "y": [equity for _, equity in curve]},
    }
