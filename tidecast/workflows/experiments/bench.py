"""Trades a family of variants on one set of forecasts, a batch at a time, keeping each batch until the sweep ends."""

from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import joblib
import numpy as np

from tidecast.analysis.overfitting import ratio_of, tally
from tidecast.compiled import source_digest
from tidecast.engine.books import Office
from tidecast.engine.settings import Account
from tidecast.engine.variants import run_variants
from tidecast.market.panel import Panel
from tidecast.market.rules import Dates, Floats
from tidecast.models import cache
from tidecast.models.contract import Fit, Weights
from tidecast.models.jobs import side_by_side
from tidecast.workflows.backtest import trade
from tidecast.workflows.config import Config
from tidecast.workflows.experiments.families import Variant
from tidecast.workflows.experiments.variations import code_of, is_compiled, terms_of, where_to_trade

BATCH_CELLS, LEAST_BATCH = 1_000_000, 16  # bars x symbols x variants; variants


@dataclass(frozen=True)
class Bench:
    settings: Config
    panel: Panel
    scores: Floats
    first: int
    closes: Dates  # at which every variant's equity is taken
    benchmark: Floats  # its returns between them
    by: str
    offices: dict[str, Office] = field(default_factory=dict)  # the latest, for the next batch to share

    def equities(self, variants: list[Variant]) -> Floats:
        panel, symbols = self.panel, len(self.panel.symbols)
        bars = np.maximum(np.searchsorted(panel.dates, self.closes, side="right") - 1, self.first)
        if not is_compiled(self.settings, symbols):
            changed = (replace(self.settings, strategy=each.strategy, account=each.account) for each in variants)
            runs = (trade(settings, panel, self.scores, self.first, [])[0] for settings in changed)
            return np.array([run.equity["equity"].to_numpy()[bars - self.first] for run in runs])
        tables = [
            run_variants([each.strategy.policy(symbols) for each in alike], self.office(account), self.scores, bars)
            for account, alike in groupby(variants, lambda variant: variant.account)
        ]
        return tables[0] if len(tables) == 1 else np.vstack(tables)

    def office(self, account: Account) -> Office:
        if (office := self.offices.get(terms := repr(account))) is None:
            self.offices.clear()
            office = self.offices[terms] = Office(self.panel, account, self.first)
        return office

    def digest(self) -> object:
        """Of all that a batch hangs on, besides its variants."""
        panel = [getattr(self.panel, part.name) for part in fields(Panel)]
        # The order of a set of text changes from one process to the next.
        facts = [sorted(part) if isinstance(part, frozenset) else part for part in panel]
        arrays = joblib.hash([facts, self.scores, self.first, self.closes, self.benchmark, self.by])
        code = code_of(self.settings.strategy)
        return source_digest(Path(__file__).parents[2]), arrays, code, repr(self.settings.backtrader)


def run_batch(variants: list[Variant], bench: Bench) -> Weights:
    """One job. Of the equity curves, only that of its best variant is kept."""
    equities = bench.equities(variants)
    figures, numbers = tally(equities, bench.benchmark), np.array([variant.number for variant in variants])
    best = best_of(ratio_of(figures.sums, bench.by, len(bench.benchmark)), numbers)
    return {**figures._asdict(), "numbers": numbers, "best": numbers[best, None], "equity": equities[best].copy()}


def best_of(ratios: Floats, numbers: np.ndarray) -> int:
    """The place of the highest; in a tie, of the first that was asked for."""
    return int(np.lexsort((numbers, -ratios))[0])


def run_family(bench: Bench, variants: list[Variant], kept: list[tuple[object, ...]]) -> tuple[list[Weights], int]:
    """Each batch's figures, and how many variants an interrupted sweep had done. Adds their keys to `kept`."""
    symbols, digest = len(bench.panel.symbols), bench.digest()
    size = max(BATCH_CELLS // bench.scores.size, LEAST_BATCH) if is_compiled(bench.settings, symbols) else 1
    done, waiting = [], []
    for start in range(0, len(variants), size):
        batch = variants[start : start + size]
        kept.append(key := ("sweep", digest, [(each.number, terms_of(each.strategy, each.account)) for each in batch]))
        if stored := cache.look_up([key]):
            done.append(stored[0].weights)
        else:
            waiting.append((key, batch))
    resumed = len(variants) - sum(len(batch) for _, batch in waiting)
    jobs, place = (partial(run_batch, batch) for _, batch in waiting), where_to_trade(bench.settings, symbols)
    for (key, _), figures in zip(waiting, side_by_side(jobs, len(waiting), place, "Trading", bench), strict=True):
        cache.keep([key], [Fit(figures)])
        done.append(figures)
    return done, resumed
