"""The main job: bars to forecasts to trades to a verdict."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.analysis.caveats import data_caveats
from tidecast.analysis.evaluation import Evaluation
from tidecast.engine.books import Office
from tidecast.engine.loop import run_strategy
from tidecast.engine.notes import trading_notes
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement
from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.settings import Data
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import Model
from tidecast.models.schedule import first_test_date
from tidecast.models.walkforward import Forecasts
from tidecast.progress import progress_bar
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import Outlook, downloaded, first_decision, look_ahead, read_panel, with_source
from tidecast.workflows.frictions import frictions_of
from tidecast.workflows.outputs import check_free
from tidecast.workflows.own_strategy import UserStrategy, is_backtrader
from tidecast.workflows.result import Result
from tidecast.workflows.trial_record import count_trials


def backtest(
    config: Settings = "config.toml", out: str | os.PathLike[str] | None = None, overrides: Sequence[str] = ()
) -> Result:
    """Runs a config: a TOML file, or a dict of sections that are dicts or settings objects.

    DataFrames may stand in for files, and a function or class for a strategy's name. `out` is a new
    folder to save the run in. `overrides` are as for `--set`. A mistake raises `TidecastError`.
    """
    settings, notes = load_config(config, overrides)
    if out is not None:
        check_free(Path(out))
    settings, source = with_source(downloaded(settings, notes))
    panel = read_panel(settings, source)
    benchmark = choose_benchmark(settings.data, panel)
    result = judge(settings, look_ahead(settings, source, panel, notes), benchmark, notes)
    result = result.among(count_trials(result.evaluation, settings.report))
    if out is not None:
        result.save(out)
    return result


def judge(settings: Config, outlook: Outlook, yardstick: tuple[str, Panel], notes: list[str]) -> Result:
    """With news, it also trades the forecasts without."""
    plain = try_out(settings, outlook.panel, outlook.plain, yardstick, notes)
    if not (outlook.fused and outlook.reading):
        return plain
    panel, effect = outlook.informed, outlook.fused.effect(outlook.reading, plain.evaluation, outlook.first)
    yardstick = (yardstick[0], panel) if yardstick[1] is outlook.panel else yardstick
    result = try_out(settings, panel, outlook.forecasts, yardstick, notes)
    return replace(result, evaluation=replace(result.evaluation, news=effect))


def try_out(
    settings: Config, panel: Panel, forecasts: Forecasts, yardstick: tuple[str, Panel], notes: list[str]
) -> Result:
    """Trades the forecasts, and judges them."""
    first = first_decision(panel, forecasts, settings.training)
    check_covers(yardstick[1], panel, first)
    check_splits(settings.data, panel, first)
    notes = notes.copy()
    statement, analyses = trade(settings, panel, forecasts.scores, first, notes)

    title = f"{settings.model.name.rpartition(':')[2]} with {settings.strategy.name.rpartition(':')[2]}"
    traded = evaluate(title, settings, panel, forecasts.scores, first, statement, yardstick, notes)
    evaluation = replace(
        traded,
        seed_scores=forecasts.by_seed,
        failed_fits=forecasts.failures,
        insights=forecasts.insights,
    )
    return Result(
        resolved(settings, panel), evaluation, forecasts.training_windows, forecasts.trained, forecasts.cached, analyses
    )


def evaluate(
    title: str,
    settings: Config,
    panel: Panel,
    scores: Floats,
    first: int,
    statement: Statement,
    yardstick: tuple[str, Panel],
    notes: list[str],
) -> Evaluation:
    """Of scores and their trades, with nothing of the fits that made them."""
    return Evaluation(
        title=title,
        panel=panel,
        scores=scores,
        seed_scores=scores[None],
        horizon=settings.training.horizon,
        statement=statement,
        failed_fits=[],
        benchmark_name=yardstick[0],
        benchmark_bars=yardstick[1],
        remarks=partial(remarks_on, statement, settings.account, first, notes),
        frictions=frictions_of(settings, panel, scores, first),
    )


def remarks_on(statement: Statement, account: Account, first: int, notes: list[str]) -> list[str]:
    return notes + trading_notes(statement, account) + data_caveats(statement.panel, first)


def trade(
    settings: Config, panel: Panel, scores: Floats, first: int, notes: list[str]
) -> tuple[Statement, dict[str, Any]]:
    """Also returns what any backtrader analyzers found."""
    strategy, symbols = settings.strategy, len(panel.symbols)
    notes += [] if isinstance(strategy, UserStrategy) else strategy.notes(symbols)
    native = strategy if isinstance(strategy, UserStrategy) and is_backtrader(strategy.kind) else None
    if not (native or settings.backtrader.wanted):
        with progress_bar("Trading"):
            return run_strategy(strategy.policy(symbols), Office(panel, settings.account, first), scores), {}

    from tidecast.engine.cerebro.broker import Broker
    from tidecast.engine.cerebro.run import Targets, run_backtrader

    broker = Broker(panel, settings.account, scores, first)
    kind, parameters = (native.kind, native.parameters) if native else (Targets, {"follow": strategy})
    analyses = run_backtrader(kind, parameters, broker, settings.backtrader)
    if any(abs(feed.scale - 1) > 0.02 for feed in broker.feeds.values() if feed.column in broker.owners) and native:
        notes.append(
            "data.close is adjusted for the test's ex-dates. order_target_* and sizers allow for that; "
            "a size worked out by hand needs data.raw_close."
        )
    return broker.statement(), analyses


def choose_benchmark(data: Data, panel: Panel) -> tuple[str, Panel]:
    if data.benchmark is None:
        return "Buy and hold" if len(panel.symbols) == 1 else "Equal weight", panel
    benchmark = load_bars(Data(bars=data.benchmark))
    return benchmark.symbols[0] if len(benchmark.symbols) == 1 else "Benchmark", benchmark


def check_covers(benchmark: Panel, panel: Panel, first: int) -> None:
    """A benchmark that stands still for part of the run would be easy to beat."""
    a_holiday = np.timedelta64(10, "D")
    if benchmark.days[0] > panel.days[first] or benchmark.days[-1] + a_holiday < panel.days[-1]:
        raise TidecastError(
            f"data.benchmark runs from {benchmark.dates[0]} to {benchmark.dates[-1]}, but the test from "
            f"{panel.dates[first]} to {panel.dates[-1]}. Give a longer one, or set training.test_start and data.end."
        )


def check_splits(data: Data, panel: Panel, first: int) -> None:
    """A split that raw prices do not tell of would pass for a crash, in the account and in its benchmark."""
    columns = panel.columns
    for bar, symbol in () if data.accept_jumps else panel.jumps:
        if bar > first and symbol in panel.raw and not panel.has_ex_dates[columns[symbol]]:
            raise TidecastError(
                f"{symbol} jumps on {panel.dates[bar]} as if by a split, and its prices are raw, with no ex-dates. "
                "Add a pre_close or adj_factor column or data.actions, or give ratio-adjusted prices. "
                "If the move was real, set data.accept_jumps = true."
            )


def resolved(settings: Config, panel: Panel) -> Config:
    """With the defaults that hang on the data filled in."""
    data, training = settings.data.model_copy(update={"market": panel.market}), settings.training
    if isinstance(settings.model, Model):
        training = training.model_copy(update={"test_start": first_test_date(panel.dates, training)})
    return replace(settings, data=data, training=training)
