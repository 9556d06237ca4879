"""Charts of where the money went."""

import numpy as np
import pandas as pd

from tidecast.analysis.charts import BENCHMARK, GAIN, LOSS, STRATEGY, Chart, literal, short
from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.shortfall import Replay
from tidecast.analysis.tables import waterfall_rows
from tidecast.analysis.waterfall import Waterfall

MOST_SYMBOLS = 10
MOST_PRICES = 2500  # for each symbol
MOST_MARKS = 200  # the latest fills; more would hide the price


def waterfall_chart(waterfall: Waterfall) -> Chart:
    steps = waterfall.steps(waterfall.annual)
    bars = {
        "type": "waterfall",
        "orientation": "h",
        "y": [f"{step}  <b>{shown}</b> " for step, shown in waterfall_rows(waterfall)],
        "x": list(steps.values()),
        "measure": ["absolute", *["relative"] * (len(steps) - 2), "total"],
        "increasing": {"marker": {"color": GAIN}},
        "decreasing": {"marker": {"color": LOSS}},
        "totals": {"marker": {"color": STRATEGY}},
        "connector": {"line": {"color": BENCHMARK, "width": 1}},
        "hoverinfo": "none",
    }
    axes = {"yaxis": {"autorange": "reversed", "automargin": True}, "xaxis": {"tickformat": ".3~%"}}
    return {"data": [bars], "layout": axes | {"margin": {"t": 10, "r": 10, "b": 30}}}


def most_traded(run: Evaluation) -> list[str]:
    fills = run.fills
    return list((fills["quantity"] * fills["price"]).groupby(fills["symbol"]).sum().nlargest(MOST_SYMBOLS).index)


def trades_chart(run: Evaluation, symbols: list[str]) -> Chart:
    """Each trace has its symbol's place as `meta`, by which the page shows one symbol at a time."""
    traces = [
        trace | {"meta": place, "visible": place == 0}
        for place, symbol in enumerate(symbols)
        for trace in trades_of(run, symbol, run.fills[run.fills["symbol"] == symbol].tail(MOST_MARKS))
    ]
    return {"data": traces, "layout": {"xaxis": {"type": "date"}, "yaxis": {"exponentformat": "none"}}}


def trades_of(run: Evaluation, symbol: str, fills: pd.DataFrame) -> list[Chart]:
    """In the prices of the last bar, so that no split looks like a crash."""
    panel, replay = run.panel, Replay(run.panel, run.statement)
    column, filled = panel.symbols.index(symbol), replay.bars(fills)
    first = filled[0] if len(fills) == MOST_MARKS else replay.first
    bars = np.unique(np.linspace(first, len(panel.dates) - 1, MOST_PRICES).astype(int))
    scale = panel.factor[:, column] / panel.factor[-1, column]
    closes = panel.last_close[bars, column] * scale[bars]
    line = {"color": BENCHMARK, "width": 1.2}
    traces = [{"name": literal(symbol), "x": panel.dates[bars].astype(str).tolist(), "y": short(closes), "line": line}]
    for side, shape, colour in (("buy", "triangle-up", GAIN), ("sell", "triangle-down", LOSS)):
        chosen = np.asarray(fills["side"] == side)
        marks = {"name": side, "mode": "markers", "marker": {"symbol": shape, "color": colour, "size": 7}}
        prices = np.asarray(fills["price"])[chosen] * scale[filled[chosen]]
        traces.append(marks | {"x": panel.dates[filled[chosen]].astype(str).tolist(), "y": short(prices)})
    return traces
