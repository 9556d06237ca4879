"""Tries many settings on an earlier period, and only the best of them on a later one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.analysis import performance
from tidecast.analysis.overfitting import RATIOS, Tally, ratio_of
from tidecast.analysis.verdict import LEAST_DAYS
from tidecast.engine.checks import check_tradable
from tidecast.errors import TidecastError, suggest
from tidecast.market.panel import Panel
from tidecast.market.rules import Dates
from tidecast.models import cache
from tidecast.models.contract import Model, Weights
from tidecast.models.dataset import columns_for
from tidecast.models.schedule import plan_folds
from tidecast.workflows.backtest import check_covers, check_splits, choose_benchmark, judge
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.experiments.bench import Bench, best_of, run_family
from tidecast.workflows.experiments.families import Family, families_of, family_of
from tidecast.workflows.experiments.grid import Grid, choices_in, variants_of
from tidecast.workflows.experiments.periods import cut
from tidecast.workflows.experiments.swept import Sweep
from tidecast.workflows.experiments.variations import as_stated, for_trading
from tidecast.workflows.forecasting import (
    Source,
    downloaded,
    first_decision,
    forecast,
    look_ahead,
    read_panel,
    with_source,
)
from tidecast.workflows.outputs import check_free, fill_folder
from tidecast.workflows.trial_record import count_trials, digest, record

SPLIT = 0.7


def sweep(
    config: Settings,
    grid: Grid,
    out: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    *,
    draws: int | None = None,
    seed: int = 0,
    split: float | str | date = SPLIT,
    by: str = RATIOS[0],
) -> Sweep:
    """`grid` gives each `section.key` a list of values, or a range such as "0..0.01:11".

    `draws` takes so many variants at random. `split` is the later period's first date, or the earlier one's share
    of the test. The variant with the highest `by` in the earlier period is chosen.
    """
    variants = variants_of(grid, draws, seed)
    if by not in RATIOS:
        raise TidecastError(f"A sweep cannot choose by {by}. {suggest(str(by), RATIOS)}")
    sections = as_stated(config, overrides, load_config(config, overrides)[0])
    families = families_of(sections, variants)
    if out is not None:
        check_free(Path(out))
    shelf = Shelf()
    settings, source, panel = shelf.open(next(f for f in families if any(v.number == 0 for v in f.variants)))
    closes, later = periods(settings, source, panel, split)
    name, yardstick = choose_benchmark(settings.data, panel)
    check_covers(yardstick, panel, int(np.searchsorted(panel.dates, closes[0])))
    bars = np.searchsorted(yardstick.dates if yardstick is panel else yardstick.days, closes, side="right") - 1
    benchmark = performance.returns_of(performance.benchmark_growth(yardstick)[bars])

    batches, resumed, kept, shared = list[Weights](), 0, list[tuple[object, ...]](), None
    for family in families:
        settings, source, bars_read = shelf.open(family)
        if family.forecasts != shared:
            check_spans(bars_read, closes, later)
            check_splits(settings.data, bars_read, int(np.searchsorted(bars_read.dates, closes[0])))
            # Cut off, so that no variant but the chosen one ever meets a later bar.
            earlier = cut(bars_read, int(np.searchsorted(bars_read.days, np.datetime64(later))))
            start = closes[0].astype("datetime64[D]").item()
            outlook, shared = look_ahead(starting(settings, start), source, earlier, []), family.forecasts
        scores = outlook.forecasts.scores
        bench = Bench(for_trading(settings), outlook.informed, scores, outlook.first, closes, benchmark, by)
        figures, count = run_family(bench, family.variants, kept)
        batches, resumed = batches + figures, resumed + count

    order = np.argsort(np.concatenate([batch["numbers"] for batch in batches]))
    tally = Tally(*(np.concatenate([batch[part] for batch in batches])[order] for part in Tally._fields))
    if np.isnan(ratio_of(tally.sums, RATIOS[0], len(benchmark))).all():
        cache.forget(kept)
        raise TidecastError(f"No variant traded before {later}, so none can be chosen. Try other values.")
    best = best_of(ratio_of(tally.sums, by, len(benchmark)), np.arange(len(variants)))
    family = family_of(sections, {best: choices_in(variants[best])}, [])
    settings, source, panel = shelf.open(family)
    settings, notes = starting(settings, later), family.notes + shelf.notes
    result = judge(settings, look_ahead(settings, source, panel, notes), choose_benchmark(settings.data, panel), notes)
    result = result.among(count_trials(result.evaluation, settings.report))  # each look at the later period counts
    record(panel, closes, digest(tally.sums), settings.report, len(variants))  # for any run on the earlier one

    equity = next(batch["equity"] for batch in batches if batch["best"][0] == best)
    swept = Sweep(variants, tally, by, best, closes, equity, (name, benchmark), result, resumed)
    if out is not None:
        fill_folder(out, swept.write)
    cache.forget(kept)  # a strategy may read a file that has changed by the next sweep
    return swept


@dataclass
class Shelf:
    """The bars that were read last, which the next family is likely to want too."""

    mark: Any = None
    panel: Panel | None = None
    data: Any = None
    notes: list[str] = field(default_factory=list)

    def open(self, family: Family) -> tuple[Config, Source, Panel]:
        settings, source = with_source(family.settings)
        model = getattr(source, "model", source)
        mark = family.bars, columns_for(model) if isinstance(model, Model) else []
        if self.panel is None or mark != self.mark:
            self.mark, self.notes = mark, []
            self.data = downloaded(settings, self.notes).data
            self.panel = read_panel(replace(settings, data=self.data), source)
        else:
            check_tradable(self.panel, settings.account)
        return replace(settings, data=self.data), source, self.panel


def check_spans(panel: Panel, closes: Dates, later: date) -> None:
    start, (first, last) = closes[0].astype("datetime64[D]"), panel.days[[0, -1]]
    if first > start or last < np.datetime64(later):
        raise TidecastError(
            f"One variant's bars run from {first} to {last}, but all are judged from {start} to beyond {later}. "
            "Leave it out, or set training.test_start and data.end to days that all have."
        )


def starting(settings: Config, day: date) -> Config:
    return replace(settings, training=settings.training.model_copy(update={"test_start": day}))


def periods(settings: Config, source: Source, panel: Panel, split: float | str | date) -> tuple[Dates, date]:
    """The first decision and the daily closes of the earlier period, and the first date of the later."""
    training = settings.training
    if isinstance(source, Model):
        first = plan_folds(panel.dates, training)[0].first
    else:
        first = first_decision(panel, forecast(source, training, panel, []), training)
    closes = panel.dates[np.union1d([first], first + np.flatnonzero(panel.ends_day[first:]))]
    days, text = closes.astype("datetime64[D]"), str(split).split()[0] if str(split).strip() else ""
    try:
        is_share = text.startswith(("0.", "."))
        count = (
            int(float(text) * len(days)) if is_share else int((days < np.datetime64(date.fromisoformat(text))).sum())
        )
    except ValueError:
        raise TidecastError(
            f"The split cannot be {split}. Give a date such as 2018-01-01, or a share such as 0.7."
        ) from None
    if min(count, len(days) - count) < LEAST_DAYS:
        raise TidecastError(
            f"The test runs from {days[0]} to {days[-1]}, and the split leaves {count} days to choose on and "
            f"{len(days) - count} to report on. Each needs {LEAST_DAYS}: move the split, or training.test_start."
        )
    return closes[:count], days[count].item()
