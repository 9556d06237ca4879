"""The audit's statistical checks: of what was made outside the run, and of training on shuffled labels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tidecast.analysis.accuracy import rank_ic
from tidecast.analysis.audited import Check
from tidecast.analysis.foresight import DENSE, LEAST_ROWS, MARGINS, SPARSE, Hindsight
from tidecast.analysis.significance import mean_interval
from tidecast.market.rules import Floats
from tidecast.models.contract import Model
from tidecast.models.fitting import fitter_for
from tidecast.models.walkforward import walk_part
from tidecast.workflows.experiments.reruns import Run, name_of
from tidecast.workflows.own_strategy import UserStrategy


def check_plausible(run: Run) -> Iterator[Check]:
    """A rerun changes no file, and nothing that the user's code fetches for itself."""
    hindsight, outlook = Hindsight(run.panel), run.outlook
    if columns := [(name, hindsight.leak_in(values)) for name, values in own_columns(run)]:
        leaks = (f"{name} looks ahead: {leak}." for name, leak in columns if leak)
        yield verdict("your columns", next(leaks, None), "None knows more of later returns than an honest one could.")
    if outlook.fused:
        # A headline's effect is soon spent, so neutral ones would only hide it.
        sentiment = outlook.fused.mood.sentiment
        found = hindsight.foresight(np.where(sentiment == 0, np.nan, sentiment), SPARSE)
        leak = found and f"The news looks ahead: {found}. Check its times and news.timezone, and any scores of its own."
        yield verdict("headlines", leak, "They know no more of later returns than honest ones could.")
    found = hindsight.foresight(outlook.plain.scores, DENSE)
    leak = found and f"The forecast is too good to be true: {found}. Check how its inputs are dated."
    yield verdict("accuracy", leak, "The forecast is no better than an honest one could be.")
    if not isinstance(run.settings.strategy, UserStrategy):
        return
    if np.isfinite(sides := sides_of(run)).sum() < LEAST_ROWS:
        yield Check("timing", "skipped", f"It takes {LEAST_ROWS} market orders to tell.")
    else:
        found = hindsight.foresight(sides, SPARSE, outlook.forecasts.scores)
        leak = found and f"The strategy looks ahead, to data of its own: {found}, and what the forecast does."
        yield verdict("timing", leak, "The strategy's orders know little that it was not given.")


def verdict(name: str, leak: str | None, otherwise: str) -> Check:
    return Check(name, "fail", leak) if leak else Check(name, "pass", otherwise)


def own_columns(run: Run) -> Iterator[tuple[str, Floats]]:
    """Those of the bars, and those that the user's functions make."""
    for name, values in run.panel.extras.items():
        if not np.isnan(values).all():
            yield f"The column {name}", values
    for source in run.functions:
        data = run.dataset_of([source])
        for place, feature in enumerate(data.features.T):
            values = np.full(run.panel.close.shape, np.nan)
            values[data.days, data.columns] = np.where(data.ages >= 0, feature, np.nan)
            yield f"The feature {name_of(source)} (column {place + 1})", values


def sides_of(run: Run) -> Floats:
    """On the bar that decided it. Only market orders, since a limit or a stop fills because of what came next."""
    orders = run.trades[0].drop_duplicates("order")
    orders, sides = orders[orders["type"] == "market"], np.full(run.panel.close.shape, np.nan)
    columns = pd.Index(run.panel.symbols).get_indexer(orders["symbol"])
    sides[orders["bar"] - 1, columns] = np.where(orders["side"] == "buy", 1, -1)
    return sides


def check_shuffled(run: Run) -> Check:
    """Judged on the shuffled labels, which can be forecast only by having been trained on."""
    name, model = "shuffled labels", run.source
    parts = [part for _, part in model.parts() if part.learns] if isinstance(model, Model) else []
    if not parts:
        return Check(name, "skipped", "Nothing is trained in this run.")
    found = []
    for part in parts:
        ic, terms = rank_ic(*trained_on_shuffled(run, part))
        if ic and (skill := mean_interval(terms)) and skill.estimate > MARGINS * (skill.high - skill.estimate):
            return Check(name, "fail", f"{name_of(part.name)} has a rank IC of {ic:+.3f} on shuffled labels.")
        found.append(f"{ic or 0:+.3f}")
    return Check(name, "pass", f"They give no skill: a rank IC of {', '.join(found)}.")


def trained_on_shuffled(run: Run, model: Model) -> tuple[Floats, Floats]:
    """Its forecasts, and the shuffled labels."""
    fitter = fitter_for(run.panel, model, run.settings.training.model_copy(update={"seeds": 1}))
    data, labels = fitter.dataset, fitter.dataset.labels
    labels[~np.isnan(labels)] = np.random.default_rng(0).permutation(labels[~np.isnan(labels)])
    forecasts, outcomes = walk_part(run.panel, fitter, reuse=False).scores, np.full(run.panel.close.shape, np.nan)
    outcomes[data.days, data.columns] = labels
    return forecasts, outcomes
