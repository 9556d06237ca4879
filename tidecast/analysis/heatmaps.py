"""How a sweep's figure changes with its settings."""

from itertools import combinations

import pandas as pd

from tidecast.analysis.charts import MOST_POINTS, STRATEGY, Chart, literal, short

MOST_KEYS, MOST_CELLS = 4, 20  # along one side


def heat_maps(table: pd.DataFrame, keys: list[str], figure: str) -> dict[str, Chart]:
    """One for each pair of settings, averaged over the rest. A lone setting gets a line."""
    keys = [key for key in keys if table[key].nunique() > 1][:MOST_KEYS]
    if len(keys) == 1:
        return {"profile": profile(table, keys[0], figure)}
    return {f"heat{number}": heat_map(table, *pair, figure) for number, pair in enumerate(combinations(keys, 2))}


def profile(table: pd.DataFrame, key: str, figure: str) -> Chart:
    means = table[figure].groupby(binned(table[key], MOST_POINTS)).mean()
    numeric = means.index.dtype.kind in "if"
    x = means.index.tolist() if numeric else labels(means.index)
    line = {"mode": "lines+markers" if numeric else "markers", "marker": {"color": STRATEGY, "size": 6}}
    layout = {"xaxis": axis(key, "linear" if numeric else "category"), "yaxis": axis(figure, "linear")}
    return {"data": [{"x": x, "y": short(means.to_numpy()), **line}], "layout": layout}


def heat_map(table: pd.DataFrame, across: str, up: str, figure: str) -> Chart:
    cells = table[figure].groupby([binned(table[key], MOST_CELLS) for key in (up, across)]).mean().unstack()
    colours = [[0, "#b3261e"], [0.5, "#f3f5f7"], [1, STRATEGY]]
    trace = {"type": "heatmap", "zmid": 0, "colorscale": colours, "colorbar": {"thickness": 10}}
    trace |= {"x": labels(cells.columns), "y": labels(cells.index), "z": [short(row) for row in cells.to_numpy()]}
    return {"data": [trace], "layout": {"xaxis": axis(across, "category"), "yaxis": axis(up, "category")}}


def binned(values: pd.Series, most: int) -> pd.Series:
    """Random draws never repeat a number, so near ones go together under their median."""
    if values.dtype.kind not in "if":
        return values.astype(str)
    if values.nunique() <= most:
        return values
    return values.groupby(pd.qcut(values, most // 2, labels=False, duplicates="drop")).transform("median")


def labels(values: pd.Index) -> list[str]:
    return [f"{value:.6g}" if isinstance(value, float) else literal(str(value)[-30:]) for value in values]


def axis(title: str, kind: str) -> Chart:
    return {"title": {"text": title}, "type": kind, "automargin": True}
