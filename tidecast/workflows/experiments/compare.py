"""Many models on the same stock-days, strategy and costs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.analysis.league import FIGURES, Entrant, entrant_of
from tidecast.analysis.standings import Standings
from tidecast.analysis.trials import Trials
from tidecast.errors import TidecastError, some
from tidecast.market.panel import Panel
from tidecast.market.rules import Dates, Floats
from tidecast.models.contract import Model
from tidecast.models.dataset import columns_for
from tidecast.models.jobs import side_by_side
from tidecast.models.walkforward import Forecasts
from tidecast.workflows.backtest import choose_benchmark, try_out
from tidecast.workflows.config import Config
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.experiments.line_up import BASELINES, line_up
from tidecast.workflows.experiments.variations import as_stated, code_of, for_trading, terms_of, where_to_trade
from tidecast.workflows.forecasting import downloaded, look_ahead, read_panel, with_source
from tidecast.workflows.outputs import check_free, fill_folder
from tidecast.workflows.trial_record import digest, record


def compare(
    config: Settings = "config.toml",
    models: Sequence[Any] | Mapping[str, Any] = (),
    out: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] = (),
) -> Standings:
    """The config's own model, the baselines and `models`: each as the [model] section takes it, or a score file.

    A dict of them gives their labels.
    """
    settings, notes = load_config(config, overrides)
    settings = with_source(settings)[0]  # a saved model's horizon is that of the others too
    entries = line_up(as_stated(config, overrides, settings), settings, models)
    if out is not None:
        check_free(Path(out))
    settings = downloaded(settings, notes)
    panel, scores = forecasts_of(settings, entries, notes)
    yardstick = choose_benchmark(settings.data, panel)

    trials = count_models(settings, panel, scores)
    jobs = (partial(enter, values, trials) for values in scores.values())
    place = where_to_trade(settings, len(panel.symbols))
    runs = list(side_by_side(jobs, len(scores), place, "Trading", for_trading(settings), panel, yardstick))
    entrants = {label: entrant for label, (entrant, _, _) in zip(scores, runs, strict=True)}
    (_, market, dates), name = runs[0], yardstick[0]
    notes += notes_on(entrants)
    entrants[name := f"{name} (benchmark)" if name in entrants else name] = market

    universe = panel.symbols[0] if len(panel.symbols) == 1 else f"{len(panel.symbols)} symbols"
    days, strategy = dates.astype("datetime64[D]"), settings.strategy.name.rpartition(":")[2]
    standings = Standings(
        f"{len(scores)} models with {strategy}, on {universe}, {days[0]} to {days[-1]}",
        dict(sorted(entrants.items(), key=lambda entry: -entry[1].figures["total_return"])),
        [*BASELINES, name],
        dates,
        int((~np.isnan(next(iter(scores.values())))).sum()),
        trials.variants,
        panel.days_a_year,
        settings.training.horizon,
        list(dict.fromkeys(notes)),
        dump_config(settings)[0],
        panel.simulated,
    )
    if out is not None:
        fill_folder(out, standings.write)
    return standings


def forecasts_of(settings: Config, entries: dict[str, Config], notes: list[str]) -> tuple[Panel, dict[str, Floats]]:
    """Each model's, kept only where every model has one."""
    sources = {label: with_source(entry) for label, entry in entries.items()}
    columns = list(settings.data.columns or [])
    for label, (entry, source) in sources.items():
        if entry.training.horizon != settings.training.horizon:
            raise TidecastError(
                f"{label} forecasts {entry.training.horizon} bars ahead, and the config's model "
                f"{settings.training.horizon}. Give them the same training.horizon."
            )
        model = getattr(source, "model", source)
        columns += columns_for(model) if isinstance(model, Model) else []
    informed = panel = read_panel(replace(settings, data=settings.data.model_copy(update={"columns": columns})), None)

    scores = {}
    for label, (entry, source) in sources.items():
        outlook = look_ahead(entry, source, panel, notes)
        informed, forecasts = outlook.informed if outlook.fused else informed, outlook.forecasts
        if np.isnan(values := forecasts.scores).all():
            notes.append(f"{label} is left out: every fit diverged or went constant, so it has no forecast.")
            continue
        notes += [f"Fits of {label} that failed: {some(forecasts.failures, '; ')}."] * bool(forecasts.failures)
        scores[label] = values
    scored = {label: ~np.isnan(values) for label, values in scores.items()}
    common = np.logical_and.reduce(list(scored.values()))
    fewest = min(scored, key=lambda label: scored[label].sum())
    if not (common & panel.members)[:-1].any():
        raise TidecastError(
            f"There is no stock-day on which every model has a forecast, and {fewest} has the fewest. "
            "Leave it out, or set training.test_start to where it begins."
        )
    if common.sum() < 0.95 * (most := max(mask.sum() for mask in scored.values())):
        notes.append(f"Only {common.sum():,} of {most:,} stock-days have a forecast by all. {fewest} has the fewest.")
    return informed, {label: np.where(common, values, np.nan) for label, values in scores.items()}


def count_models(settings: Config, panel: Panel, scores: dict[str, Floats]) -> Trials:
    """Each is a try, besides those made before on these bars."""
    terms = repr((code_of(settings.strategy), terms_of(settings.strategy, settings.account), settings.rules))
    mark = digest(*(scores[label] for label in sorted(scores)), np.array(terms))
    dates = panel.dates[~np.isnan(next(iter(scores.values()))).all(axis=1)]
    return record(panel, dates, mark, settings.report, max(len(scores.keys() - BASELINES), 1))


def notes_on(entrants: dict[str, Entrant]) -> list[str]:
    """Those of every run, and then each model's own, such as a skill too high to believe."""
    runs = [entrant.notes for entrant in entrants.values()]
    common = [note for note in runs[0] if all(note in notes for notes in runs)]
    own = [(label, note) for label, each in entrants.items() if label not in BASELINES for note in each.notes]
    return common + [f"{label}: {note}" for label, note in own if note not in common]


def enter(
    scores: Floats, trials: Trials, settings: Config, panel: Panel, yardstick: tuple[str, Panel]
) -> tuple[Entrant, Entrant, Dates]:
    """One job: a model's run, the benchmark's, and their dates."""
    run = try_out(settings, panel, Forecasts(scores[None]), yardstick, []).among(trials).evaluation
    market = Entrant(dict.fromkeys(FIGURES) | vars(run.market), run.returns[1], None, [])
    return entrant_of(run), market, panel.dates[run.closes]
