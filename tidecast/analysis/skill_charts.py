"""Charts of where the forecast was right, and of how its model learnt."""

from collections.abc import Sequence

import numpy as np

from tidecast.analysis import breakdown
from tidecast.analysis.charts import BENCHMARK, MEANS, STRATEGY, Chart, short
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.significance import Interval
from tidecast.market.rules import Floats

MOST_FITS = 30  # the latest
MOST_EPOCHS = 300  # drawn of each


def titled(traces: list[Chart], across: str, up: str, form: str, **x_axis: object) -> Chart:
    x_axis |= {"title": {"text": across}, "automargin": True}
    return {"data": traces, "layout": {"xaxis": x_axis, "yaxis": {"title": {"text": up}, "tickformat": form}}}


def bar_chart(heights: dict[str, breakdown.Reading], across: str, up: str, form: str = ".3~f") -> Chart:
    """With whiskers as wide as the 95% intervals."""
    margins = np.array([doubt.high - doubt.estimate if doubt else np.nan for _, doubt in heights.values()])
    bars = {
        "type": "bar",
        "x": list(heights),
        "y": short(np.array([height for height, _ in heights.values()])),
        "error_y": {"array": short(margins), "color": "#55616e", "thickness": 1},
        "marker": {"color": STRATEGY},
    }
    return titled([bars], across, up, form, type="category") if heights else {}


def quantile_chart(means: Sequence[Interval | None]) -> Chart:
    heights: dict[str, breakdown.Reading] = {
        str(place): (mean.estimate, mean) for place, mean in enumerate(means, 1) if mean
    }
    return bar_chart(heights, "Quantile of the day's forecasts, lowest first", "Outcome over the average", ".3~%")


def seed_chart(run: Evaluation) -> Chart:
    if not run.seed_ics or run.accuracy.rank_ic is None:
        return {}
    heights: dict[str, breakdown.Reading] = {str(place): (ic, None) for place, ic in enumerate(run.seed_ics, 1)}
    return bar_chart(heights | {"together": (run.accuracy.rank_ic, run.accuracy.skill)}, "Seed", "Rank IC")


def told(run: Evaluation, name: str) -> list[tuple[str, Floats]]:
    """The arrays of that name from the latest fits, each with a label."""
    fits = sorted((fit for fit in run.insights if name in fit[3]), key=lambda fit: fit[1:3])[-MOST_FITS:]
    return [(f"{run.panel.days[first]}, seed {seed}", np.ravel(arrays[name])) for _, first, seed, arrays in fits]


def family(name: str, curves: list[tuple[str, Floats]], colour: str) -> list[Chart]:
    """Thin lines under one entry of the legend, counted from 1."""
    style = {"name": name, "legendgroup": name, "opacity": 0.6, "line": {"color": colour, "width": 1}}
    traces = []
    for label, values in curves:
        step = 1 + len(values) // MOST_EPOCHS
        points = {"x0": 1, "dx": step, "y": short(values[::step]), "mode": "lines" if len(values) > 1 else "markers"}
        traces.append(style | points | {"text": label, "showlegend": not traces})
    return traces


def training_chart(run: Evaluation) -> Chart:
    traces = family("Training", told(run, "training_error"), BENCHMARK)
    traces += family("Validation", told(run, "validation_error"), MEANS)
    return titled(traces, "Epoch", "Squared error; 1 is no skill", ".4~g") if traces else {}


def attention_chart(run: Evaluation) -> Chart:
    traces = family("A fit", [(label, shares[::-1]) for label, shares in told(run, "attention")], STRATEGY)
    return titled(traces, "Age of the bar; 1 is the latest", "Mean attention", ".0%") if traces else {}


def skill_charts(run: Evaluation) -> dict[str, Chart]:
    """Those that have something to show."""
    charts = {
        "quantiles": quantile_chart(breakdown.by_quantile(run)),
        "years": bar_chart(breakdown.ic_by_year(run), "Year", "Rank IC"),
        "horizons": bar_chart(breakdown.ic_by_horizon(run), "Horizon, in bars", "Rank IC"),
        "seeds": seed_chart(run),
        "training": training_chart(run),
        "attention": attention_chart(run),
    }
    return {name: chart for name, chart in charts.items() if chart}
