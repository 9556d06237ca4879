"""One HTML page that needs no network."""

import html
import json
import os
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from tidecast.analysis import breakdown, charts
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.money_charts import most_traded, trades_chart, waterfall_chart
from tidecast.analysis.skill_charts import skill_charts
from tidecast.analysis.tables import describe, run_figures

MOST_FILLS = 1000


def without_home(settings: str) -> str:
    """A page is passed on, and need not tell whose folder it was made in."""
    home = json.dumps(f"{Path.home()}{os.sep}", ensure_ascii=False)[:-1]  # as TOML opens the path
    return settings.replace(home, '"~/')


def render_page(name: str, drawn: dict[str, charts.Chart], **values: Any) -> str:
    """Each chart is drawn in the element that has its name."""
    pages = Environment(loader=PackageLoader("tidecast.analysis", "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["without_home"] = without_home
    return pages.get_template(name).render(charts=drawn, plotly=get_plotlyjs(), **values)


def framed(page: str) -> str:
    """For a notebook."""
    return f'<iframe srcdoc="{html.escape(page)}" style="width:100%; height:900px; border:0"></iframe>'


def render_report(run: Evaluation, settings: str) -> str:
    drawn = {"equity": charts.equity_chart(run), "drawdown": charts.drawdown_chart(run)}
    drawn |= charts.forecast_charts(run) | skill_charts(run)
    if run.waterfall:
        drawn["waterfall"] = waterfall_chart(run.waterfall)
    if traded := most_traded(run):
        drawn["trades"] = trades_chart(run, traded)
    return render_page(
        "report.html",
        drawn,
        run=run,
        description=describe(run),
        tables=run_figures(run),
        fills=list(run.fills.tail(MOST_FILLS)[::-1].itertuples()),
        names={instrument.symbol: instrument.name for instrument in run.panel.instruments},
        traded=traded,
        months=list(breakdown.monthly_returns(run).iterrows()),
        unfilled=list(breakdown.unfilled(run).itertuples()),
        settings=settings,
    )
