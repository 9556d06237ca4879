"""A panel without its future, or with another one."""

from dataclasses import fields, replace

import numpy as np

from tidecast.market.panel import Panel


def cut(panel: Panel, stop: int) -> Panel:
    """The bars before `stop`."""
    arrays = {field.name: getattr(panel, field.name) for field in fields(panel)}
    return replace(
        panel,
        dates=panel.dates[:stop],
        declared=panel.declared[panel.declared["bar"] < stop],
        jumps=tuple(jump for jump in panel.jumps if jump[0] < stop),
        extras={name: values[:stop] for name, values in panel.extras.items()},
        **{name: values[:stop] for name, values in arrays.items() if getattr(values, "ndim", 0) == 2},
    )


def mirrored(panel: Panel, bar: int) -> Panel:
    """After `bar`, each rise becomes a fall, and the volume and the user's columns are jumbled."""
    later, adjusted = np.arange(len(panel.dates))[:, None] > bar, panel.adjusted_close
    # One that lists later turns about its first close.
    pivot = adjusted[np.maximum(np.argmax(panel.traded, axis=0), bar), np.arange(adjusted.shape[1])]
    square = (pivot / panel.factor) ** 2
    noise = np.where(later, np.random.default_rng(bar).lognormal(0, 0.5, adjusted.shape), 1)
    origins = {"open": "open", "high": "low", "low": "high", "close": "close", "reference": "reference"}
    prices = {
        name: np.where(later, square / getattr(panel, origin), getattr(panel, name)) for name, origin in origins.items()
    }
    extras = {name: values * noise for name, values in panel.extras.items()}
    return replace(panel, volume=panel.volume * noise, extras=extras, **prices)
