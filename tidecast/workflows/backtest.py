"""The main job: bars to forecasts to trades to a verdict."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tidecast.analysis.caveats import data_caveats
from tidecast.analysis.evaluation import Evaluation
from tidecast.engine.loop import run_strategy
from tidecast.engine.statement import Statement
from tidecast.engine.tape import check_tradable
from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.scores import load_scores
from tidecast.feeds.settings import Data
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.schedule import first_test_date
from tidecast.models.walkforward import Forecasts, walk_forward
from tidecast.progress import progress_bar
from tidecast.strategies.top_k import TopK
from tidecast.workflows.config import Config, Scores, UserStrategy
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.result import Result, check_free


def backtest(
    config: Settings = "config.toml", out: str | os.PathLike[str] | None = None, overrides: Sequence[str] = ()
) -> Result:
    """Runs a config: a TOML file, or a dict of sections that are dicts or settings objects.

    DataFrames may stand in for files, and a `backtrader.Strategy` class for a strategy's name. `out` is a new
    folder to save the run in. `overrides` are as for `--set`. A mistake raises `TidecastError`.
    """
    settings, notes = load_config(config, overrides)
    if out is not None:
        check_free(Path(out))
    with progress_bar("Reading bars"):
        panel = load_bars(settings.data)
        benchmark_name, benchmark = choose_benchmark(settings.data, panel)
    check_tradable(panel)
    if isinstance(settings.strategy, TopK) and settings.strategy.k > len(panel.symbols):
        notes.append(f"strategy.k is more than the {len(panel.symbols)} symbols, so the spare slots stay in cash.")

    forecasts = forecast(settings, panel, notes)
    scores = forecasts.scores
    first = int(np.argmax(~np.isnan(scores).all(axis=1)))
    check_covers(benchmark, panel, first)
    statement = trade(settings, panel, scores, first)

    held = np.array(panel.symbols)[statement.positions["shares"] > 0].tolist()
    strategy = settings.strategy
    evaluation = Evaluation(
        title=f"{settings.model.name} with {strategy.name.rpartition(':')[2]}",
        panel=panel,
        scores=scores,
        seed_scores=forecasts.by_seed,
        horizon=settings.training.horizon,
        equity=statement.equity(),
        fills=statement.fills(),
        orders=statement.orders(),
        benchmark_name=benchmark_name,
        benchmark_bars=benchmark,
        remarks=data_caveats(panel, first, held) + notes,
    )
    result = Result(
        resolved(settings, panel), evaluation, forecasts.training_windows, forecasts.trained, forecasts.cached
    )
    if out is not None:
        result.save(out)
    return result


def forecast(settings: Config, panel: Panel, notes: list[str]) -> Forecasts:
    start = settings.training.test_start
    if isinstance(settings.model, Scores):
        scores, misfits = load_scores(settings.model.path, panel)
        notes += [*misfits, "The scores are taken on trust: each must use nothing later than the close of its date."]
        if start:
            scores[panel.dates < np.datetime64(start)] = np.nan
        forecasts = Forecasts(scores[None])
    else:
        forecasts = walk_forward(panel, settings.model, settings.training)
    if np.isnan(forecasts.by_seed).all():
        raise TidecastError("There is no forecast in the test period. Set training.test_start to an earlier date.")
    return forecasts


def trade(settings: Config, panel: Panel, scores: Floats, first: int) -> Statement:
    strategy = settings.strategy
    if isinstance(strategy, UserStrategy):
        from tidecast.engine.cerebro.run import run_backtrader

        return run_backtrader(strategy.kind, strategy.parameters, panel, scores, first, settings.account)
    with progress_bar("Trading"):
        return run_strategy(strategy, panel, scores, first, settings.account)


def choose_benchmark(data: Data, panel: Panel) -> tuple[str, Panel]:
    if data.benchmark is None:
        return "Buy and hold" if len(panel.symbols) == 1 else "Equal weight", panel
    benchmark = load_bars(Data(bars=data.benchmark))
    return benchmark.symbols[0] if len(benchmark.symbols) == 1 else "Benchmark", benchmark


def check_covers(benchmark: Panel, panel: Panel, first: int) -> None:
    """A benchmark that stands still for part of the run would be easy to beat."""
    a_holiday = np.timedelta64(10, "D")
    if benchmark.dates[0] > panel.dates[first] or benchmark.dates[-1] + a_holiday < panel.dates[-1]:
        raise TidecastError(
            f"data.benchmark runs from {benchmark.dates[0]} to {benchmark.dates[-1]}, but the test from "
            f"{panel.dates[first]} to {panel.dates[-1]}. Give a longer one, or set training.test_start and data.end."
        )


def resolved(settings: Config, panel: Panel) -> Config:
    """With the defaults that hang on the data filled in."""
    data, training = settings.data.model_copy(update={"market": panel.market}), settings.training
    if not isinstance(settings.model, Scores):
        training = training.model_copy(update={"test_start": first_test_date(panel.dates, training)})
    return replace(settings, data=data, training=training)
