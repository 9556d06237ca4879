"""Looks for leaks: reruns a config with its future cut off and altered, and tests what cannot be rerun."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tidecast.analysis.audited import Audit, Check
from tidecast.errors import TidecastError
from tidecast.progress import progress_bar
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.experiments import reruns
from tidecast.workflows.experiments.periods import cut, mirrored
from tidecast.workflows.experiments.plausibility import check_plausible, check_shuffled
from tidecast.workflows.experiments.reruns import Change, Run
from tidecast.workflows.forecasting import downloaded, read_panel, with_source
from tidecast.workflows.model_choice import Scores
from tidecast.workflows.outputs import check_free, fill_folder

MAX_CUTS = 100
# Bars left after the last that is compared. A strategy may rightly sell because the data ends.
CUT_TAIL, ALTERED_TAIL = 2, 60
SEES_THE_FUTURE = "sees the future"  # in the refusal of a feature function

Stage = Callable[[Run, Run, int], Change | None]


def audit(
    config: Settings = "config.toml",
    out: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    *,
    cuts: int = 4,
) -> Audit:
    """`cuts` is the number of bars after which the future is changed. A leak is a result, and raises nothing."""
    if not (isinstance(cuts, int) and 1 <= cuts <= MAX_CUTS):
        raise TidecastError(f"The number of cuts cannot be {cuts}. Give one from 1 to {MAX_CUTS}.")
    settings, notes = load_config(config, overrides)
    if out is not None:
        check_free(Path(out))
    settings, source = with_source(downloaded(settings, notes))
    whole = Run(settings, source, read_panel(settings, source))
    if refusal := refused_feature(whole):
        checks = [Check("features", "fail", refusal), Check("the rest", "skipped", "A backtest refuses that feature.")]
    else:
        checks = [*check_reruns(whole, cuts), *check_plausible(whole), check_shuffled(whole)]
    notes.append(
        "No audit can see a universe chosen with hindsight, figures that were restated, settings chosen on the test "
        "period, or a faint leak in a file made elsewhere."
    )
    title = f"Audit of {settings.model.name.rpartition(':')[2]} with {settings.strategy.name.rpartition(':')[2]}"
    found = Audit(title, checks, notes, dump_config(settings)[0])
    if out is not None:
        fill_folder(out, found.write)
    return found


def refused_feature(run: Run) -> str | None:
    """The plainest leaks stop a run before there is anything to compare."""
    for source in run.functions:
        try:
            run.dataset_of([source])
        except TidecastError as error:
            if SEES_THE_FUTURE not in str(error):
                raise
            return f"The feature {reruns.name_of(source)} {SEES_THE_FUTURE}{str(error).partition(SEES_THE_FUTURE)[2]}"
    return None


def check_reruns(whole: Run, cuts: int) -> list[Check]:
    """A change spreads from each stage to the next, so only the first stage that changes is blamed."""
    features: dict[str, Stage] = {"features": reruns.changed_feature} if whole.sources else {}
    later: dict[str, Stage] = {"sentiment": reruns.changed_sentiment} if whole.settings.news else {}
    later |= {"forecasts": reruns.changed_forecast, "orders": reruns.changed_order}
    bars, names = cut_bars(whole, cuts), [*features, *later]
    # The features go first, on a copy of the run, so that their table is freed before a model makes its own.
    failure = first_failure(features, replace(whole), bars) or first_failure(later, whole, bars)
    unchanged = names[: names.index(failure.name)] if failure else names
    same = f"The same when run again, and with the future cut off and altered at {len(bars)} dates."
    checks = [untested(name, whole) or Check(name, "pass", same) for name in unchanged] + ([failure] if failure else [])
    return checks + [Check(name, "skipped", "It hangs on what failed.") for name in names[len(checks) :]]


def first_failure(stages: dict[str, Stage], whole: Run, bars: list[int]) -> Check | None:
    """Of the earliest stage that changes in any rerun."""
    names, failure = list(stages), None
    with progress_bar("Rerunning", 2 * len(bars) + 1) as advance:
        for other, bar, when in futures(whole, bars):
            for place, name in enumerate(names):
                if detail := first_change(stages[name], whole, other, bar, when):
                    failure, names = Check(name, "fail", detail), names[:place]
                    break
            if not names:
                break
            advance()
    return failure


def untested(stage: str, whole: Run) -> Check | None:
    """Where no rerun could have differed, its being the same proves nothing."""
    if stage == "forecasts" and isinstance(whole.source, Scores):
        return Check(stage, "skipped", "A score file cannot be made again without its future.")
    if stage == "orders" and whole.trades[0].empty:
        return Check(stage, "skipped", "The strategy gave no order.")
    return None


def cut_bars(run: Run, cuts: int) -> list[int]:
    """The first decision, and later ones that led to an order: a strategy that peeks shows it when it acts."""
    first, last = run.outlook.first, len(run.panel.dates) - 2 - CUT_TAIL
    if last < first:
        raise TidecastError("The test period is too short to audit. Set training.test_start to an earlier date.")
    acted = np.unique(run.trades[0]["bar"] - 1)
    acted = acted[(acted > first) & (acted <= last)]
    bars = acted if len(acted) >= cuts else np.union1d(acted, np.linspace(first, last, cuts + 1).astype(int))
    return sorted({first, *bars[np.arange(1, cuts) * len(bars) // cuts].tolist()})


def futures(whole: Run, bars: list[int]) -> Iterator[tuple[Run, int, str]]:
    """Each rerun, the last bar that it must leave unchanged, and what was done to it."""
    panel, dates = whole.panel, whole.panel.dates
    yield replace(whole), len(dates) - 1, "when it is simply run again, so no leak can be told. Seed what is random"
    for bar in bars:
        altered, cut_off = f"after {dates[bar]} are altered", f"after {dates[bar + CUT_TAIL]} are cut off"
        yield replace(whole, panel=mirrored(cut(panel, bar + 1 + ALTERED_TAIL), bar)), bar, f"when the bars {altered}"
        yield replace(whole, panel=cut(panel, bar + 1 + CUT_TAIL)), bar, f"when the bars {cut_off}"


def first_change(stage: Stage, whole: Run, other: Run, bar: int, when: str) -> str | None:
    try:
        change = stage(whole, other, bar)
    except TidecastError as error:
        return f"The run fails {when}: {error}"
    return change and f"{change.what} on {whole.panel.dates[change.bar]} changes {when}."
