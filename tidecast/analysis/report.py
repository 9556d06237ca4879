"""One HTML page that needs no network."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from tidecast.analysis import charts
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.tables import describe, forecast_figures, money_figures

MOST_FILLS = 1000


def render_report(run: Evaluation, settings: str) -> str:
    pages = Environment(loader=PackageLoader("tidecast.analysis", "."), autoescape=True, undefined=StrictUndefined)
    troubled = run.orders[run.orders["status"] != "filled"]
    return pages.get_template("report.html").render(
        run=run,
        description=describe(run),
        tables=[money_figures(run), forecast_figures(run)],
        charts={
            "equity": charts.equity_chart(run),
            "drawdown": charts.drawdown_chart(run),
            **charts.forecast_charts(run),
        },
        fills=list(run.fills.tail(MOST_FILLS)[::-1].itertuples()),
        names={instrument.symbol: instrument.name for instrument in run.panel.instruments},
        troubles=list(troubled.value_counts(["status", "reason"]).items()),
        settings=settings,
        plotly=get_plotlyjs(),
    )
