"""An account against today's backtest of the same span.

An input that has changed need not be the cause of a difference. It is blamed only if the difference goes away once the
backtest is given the account's own copy.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError, some
from tidecast.market.blocks import Block
from tidecast.market.panel import Panel
from tidecast.workflows.account.differences import Difference, in_bars, in_forecasts, in_headlines, in_tables, spell
from tidecast.workflows.account.record import Record, read_record
from tidecast.workflows.backtest import trade
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.forecasting import Outlook, Source, downloaded, look_ahead, read_panel, with_source
from tidecast.workflows.fusing import fuse
from tidecast.workflows.news_reading import Reading

CAUSES = {
    "model": ("model", "The bars and headlines do not explain it, so the model, its training or its fusion changed."),
    "strategy": ("strategy", "The inputs and forecasts agree, so the strategy or its settings changed."),
    "fill": ("fill", "The orders agree, so the costs or the market's rules changed."),
    "record": ("fill", "You recorded a fill that differs from the simulated one."),
}


@dataclass(frozen=True)
class Verification:
    finding: str  # the first difference, or what was found equal
    cause: str | None = None  # data, news, model, strategy or fill; None if they are equal
    evidence: str = ""

    def __str__(self) -> str:
        if self.cause is None:
            return f"Equal. {self.finding}\n{self.evidence}".strip()
        return f"Different. {self.finding}\nCause: {self.cause}. {self.evidence}"


def verify(
    account: str | os.PathLike[str], config: Settings | None = None, overrides: Sequence[str] = ()
) -> Verification:
    """By default, with the account's last config."""
    record = read_record(account)
    settings, source = settings_for(record, config, overrides)
    panel, (start, end) = read_panel(settings, source), record.panel.dates[[record.first, -1]]
    if start not in panel.dates:
        return Verification(f"The source has no bar of {spell(start)}.", "data", "That was the account's first.")
    outlook = look_ahead(settings, source, panel, [])
    if found := first_difference(record, settings, outlook):
        return Verification(found.text, *cause_of(found, record, settings, source, outlook))
    harmless = [in_bars(record.panel, panel, end)]
    # A decision that still waits for its news has read none of it.
    harmless += [in_headlines(record.headlines, headlines_of(outlook), time) for time in record.briefings.dates[-1:]]
    return Verification(
        f"From {spell(start)} to {spell(end)}, the account and the backtest have the same equity, "
        f"forecasts ({(~np.isnan(record.scores)).sum():,}), orders and fills ({len(record.statement.fills):,}).",
        evidence="\n".join(f"Note: an input has changed, to no effect. {text}" for text in harmless if text),
    )


def settings_for(record: Record, config: Settings | None, overrides: Sequence[str]) -> tuple[Config, Source]:
    """With the account's opening, and no later days than it has seen. `test_start` stays, and with it the refits."""
    if config is None and not overrides and "/unnamed.parquet" in str(record.sections):
        raise TidecastError("The account was given DataFrames, which its config does not hold. Give the config too.")
    settings, source = with_source(
        downloaded(load_config(record.sections if config is None else config, overrides)[0], [])
    )
    data, last = settings.data, record.panel.days[-1].item()
    if not data.end or str(data.end)[:10] > str(last):
        data = data.model_copy(update={"end": last})
    opening = record.settings.account.model_dump(include={"cash", "holdings"})
    return replace(settings, data=data, account=settings.account.model_copy(update=opening)), source


def first_difference(record: Record, settings: Config, outlook: Outlook) -> Difference | None:
    ours, panel, scores = record.statement, outlook.informed, outlook.forecasts.scores.copy()
    first = int(np.searchsorted(panel.dates, record.panel.dates[record.first]))
    scores[:first] = np.nan  # the account's strategy never saw them
    statement, _ = trade(settings, panel, scores, first, [])
    forecasts = Block(panel.dates, panel.symbols, {"score": scores})
    found = [*in_tables(ours, statement), *in_forecasts(record.briefings, forecasts)]
    return min((each for each in found if each.time <= record.panel.dates[-1]), key=place, default=None)


def place(difference: Difference) -> tuple[np.datetime64, int]:
    return difference.time, difference.stage


def cause_of(found: Difference, record: Record, settings: Config, source: Source, outlook: Outlook) -> tuple[str, str]:
    """And the evidence for it."""
    if late := joined_later(record, found.time):
        return "data", f"The account did not follow {some(late)} yet."
    left: Difference | None = found
    if revised := in_bars(record.panel, outlook.panel, found.time):
        outlook = look_ahead(settings, source, own_bars(record, outlook.panel), [])
        if not (left := first_difference(record, settings, outlook)) or place(left) > place(found):
            return "data", revised
    if retold := in_headlines(record.headlines, headlines_of(outlook), found.time):
        if not settings.news or not record.settings.news:
            return "news", retold
        bars = np.searchsorted(outlook.panel.dates, record.headlines["date"].to_numpy(outlook.panel.dates.dtype))
        reading = Reading(record.headlines.assign(bar=bars)[bars < len(outlook.panel.dates)], None)
        fused = fuse(outlook.plain, reading, settings.news, source, outlook.panel, settings.training, outlook.first)
        left = first_difference(record, settings, replace(outlook, reading=reading, fused=fused))
        if not left or place(left) > place(found):
            return "news", retold
    return CAUSES[(left or found).blame]


def own_bars(record: Record, today: Panel) -> Panel:
    """Under today's rules. A column that only today's model reads is empty."""
    panel = record.panel
    added = {name: np.full(panel.close.shape, np.nan) for name in today.extras}
    return replace(panel, rules=today.rules, extras=added | panel.extras)


def joined_later(record: Record, time: np.datetime64) -> list[str]:
    """A symbol that is added to the config brings its past bars into the journal."""
    shown = record.briefings[record.briefings.dates <= time]
    prices = record.panel.adjusted_close[np.searchsorted(record.panel.dates, shown.dates)]
    unseen = np.isnan(shown.field("prices")) & ~np.isnan(prices)
    return [shown.symbols[column] for column in np.flatnonzero(unseen.any(axis=0))]


def headlines_of(outlook: Outlook) -> pd.DataFrame:
    table = outlook.reading.table if outlook.reading else pd.DataFrame(columns=["bar", "symbol", "text", "score"])
    return table.assign(date=outlook.panel.dates[table["bar"].to_numpy(int)])
