"""The report's charts, as Plotly's JSON."""

import html
import math
from typing import Any

import numpy as np

from tidecast.analysis.comparison import MEASURES, NO_CHANGE, Comparison
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.performance import drawdowns
from tidecast.market.rules import Floats

Chart = dict[str, Any]

STRATEGY, BENCHMARK, MEANS = "#0b6e99", "#9aa3ad", "#d9730d"
GAIN, LOSS = "#1e8a4c", "#b3261e"
MOST_POINTS = 3000


def literal(text: str) -> str:
    """Plotly reads tags and links in a label. It does not know the entity for a quotation mark."""
    return html.escape(text, quote=False)


def short(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values.tolist()]


def over_time(run: Evaluation, ours: Floats, theirs: Floats, axis: Chart, **style: str) -> Chart:
    dates = run.panel.dates[run.closes].astype(str).tolist()
    lines = [(literal(run.benchmark_name), theirs, BENCHMARK), ("Strategy", ours, STRATEGY)]
    return {
        "data": [
            {"name": name, "x": dates, "y": short(values), "line": {"color": colour, "width": 1.5}, **style}
            for name, values, colour in lines
        ],
        "layout": {"yaxis": axis, "hovermode": "x unified"},
    }


def equity_chart(run: Evaluation) -> Chart:
    equity = run.daily_equity
    benchmark = equity[0] * run.benchmark
    both = np.append(equity, benchmark)
    scale = "log" if both.max() > 20 * both.min() > 0 else "linear"
    return over_time(run, equity, benchmark, {"type": scale, "hoverformat": ",.0f"})


def drawdown_chart(run: Evaluation) -> Chart:
    ours, theirs = -drawdowns(run.daily_equity), -drawdowns(run.benchmark)
    return over_time(run, ours, theirs, {"tickformat": ".0%", "hoverformat": ".1%"}, fill="tozeroy")


def against_outcome(trace: Chart, title: str, tick_format: str) -> Chart:
    return {
        "data": [trace],
        "layout": {
            "xaxis": {"title": {"text": "Forecast"}, "exponentformat": "none"},
            "yaxis": {"title": {"text": title}, "tickformat": tick_format, "hoverformat": ".3%"},
        },
    }


def forecast_charts(run: Evaluation) -> dict[str, Chart]:
    paired = ~np.isnan(run.scores + run.outcomes)
    forecast, outcome = run.scores[paired], run.outcomes[paired]
    shown = np.random.default_rng(0).choice(len(forecast), min(len(forecast), MOST_POINTS), replace=False)
    marker = {"color": STRATEGY, "size": 4, "opacity": 0.25}
    dots = {"x": short(forecast[shown]), "y": short(outcome[shown]), "mode": "markers", "marker": marker}

    # Equal forecasts share a group, or a constant one would seem to sort its outcomes.
    edges = np.sort(forecast)[np.arange(1, 10) * len(forecast) // 10] if len(forecast) else forecast
    groups = np.searchsorted(edges, forecast)
    sizes = np.bincount(groups)
    x, y = (short(np.bincount(groups, values)[sizes > 0] / sizes[sizes > 0]) for values in (forecast, outcome))
    means = {"x": x, "y": y, "mode": "lines+markers", "line": {"color": MEANS}}
    return {
        "forecast": against_outcome(dots, f"Outcome ({len(shown):,} of {len(forecast):,})", ".0%"),
        "tenths": against_outcome(means, "Mean outcome of each tenth", ".2%"),
    }


def comparison_charts(comparison: Comparison) -> dict[str, Chart]:
    """The three best forecasts against the close, and the error of every run."""
    labels, dates = [label for label in comparison.entries if label != NO_CHANGE], comparison.dates.astype(str).tolist()
    best = sorted(labels, key=comparison.error)[:3]
    lines = {"close": comparison.closes} | {label: comparison.entries[label].forecasts.mean(axis=0) for label in best}
    level = comparison.error(NO_CHANGE)
    floor = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level, "line": {"dash": "dot"}}
    box = {"type": "box", "boxpoints": "all", "pointpos": 0, "marker": {"color": STRATEGY}, "showlegend": False}
    axis = {
        "title": {"text": f"{comparison.measure}; dotted, no change"},
        "tickformat": ".1%" if MEASURES[comparison.measure][0] else "",
        "rangemode": "tozero",
    }
    return {
        "closes": {
            "data": [{"name": name, "x": dates, "y": short(y), "line": {"width": 1.2}} for name, y in lines.items()],
            "layout": {"hovermode": "x unified", "colorway": ["#1d2733", STRATEGY, MEANS, BENCHMARK]},
        },
        "errors": {
            "data": [{"name": label, "y": short(comparison.errors(label)), **box} for label in labels],
            "layout": {"yaxis": axis, "xaxis": {"automargin": True}, "shapes": [floor]},
        },
    }
