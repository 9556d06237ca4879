"""One look at a config's files, vendor and news feeds: what is complete by now, and what is late or was revised."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from tidecast.errors import some
from tidecast.market import calendar
from tidecast.market.blocks import Block
from tidecast.market.clock import newest_known
from tidecast.market.panel import Panel, carry_forward, is_sparse
from tidecast.market.rules import Floats
from tidecast.workflows.config import Config
from tidecast.workflows.forecasting import Source, read_panel

if TYPE_CHECKING:
    from tidecast.feeds.news.archive import Health

MOST_MISSING = 0.1  # of the symbols: more than this are late, and not suspended
ROUNDING = 0.003  # of adjusted prices


@dataclass
class Poll:
    panel: Panel
    headlines: pd.DataFrame | None
    from_vendor: bool
    late: str | None = None
    feeds: list["Health"] = field(default_factory=list)


def poll(settings: Config, source: Source, now: datetime | None, ask: Literal["recent", "lacking", "nothing"]) -> Poll:
    """`now` stands in for the clock. `ask` is what to ask the vendor for; "nothing" spares the feeds too."""
    data, news, late, moment = settings.data, settings.news, None, now or datetime.now(UTC)
    from_vendor = data.bars is None
    if from_vendor:
        from tidecast.feeds.vendors import update

        found = update(data, moment, data.frequency, "recent" if ask == "recent" else "lacking")
        data, cause = found.data, next(iter(found.failed.values()), "")
        late = (
            f"{settings.data.source} has not sent the newest bars of {some(list(found.late))}. {cause}".strip()
            if found.late
            else None
        )
    if not data.end or str(data.end)[:10] >= str(moment.date()):
        data = data.model_copy(update={"end": moment})
    panel = read_panel(replace(settings, data=data), source)
    seen = Poll(panel, None, from_vendor, late or overdue(panel, moment, settings))
    if news:
        from tidecast.feeds.news.load import load_headlines
        from tidecast.feeds.news.polling import fetch_news

        if ask != "nothing" and (news.rss or news.akshare):
            seen.feeds = fetch_news(news.model_copy(update={"files": None}), panel.instruments, panel.market, now)
        table = load_headlines(news, panel.instruments, panel.market).table
        seen.headlines = table[table["known_at"] <= (now or datetime.now(UTC))]
    return seen


def overdue(panel: Panel, now: datetime, settings: Config) -> str | None:
    sessions, end = calendar.sessions(panel.market), np.datetime64(str(settings.data.end or "9999-01-01")[:10])
    due = sessions[(sessions <= np.datetime64(newest_known(now, panel.market))) & (sessions <= end)][-1:]
    if len(due) and panel.days[-1] < due[0] and not is_sparse(np.unique(panel.days)):
        return f"The bars end on {panel.days[-1]}, and those of {due[0]} are due."
    return None


def complete_bars(seen: Poll, after: datetime | None, accept_missing: bool = False) -> range:
    """Those after `after`, or else the newest. Many symbols that stop together are late, which `seen` is told."""
    panel = seen.panel
    stop = len(panel.dates)
    first = int(np.searchsorted(panel.dates, np.datetime64(after), "right")) if after else stop
    ends = stop - np.argmax(panel.has_row[::-1], axis=0)
    ends[[instrument.delisted is not None for instrument in panel.instruments]] = stop
    # Minute bars skip the symbols that did not trade.
    for bar in range(max(stop - 1 if panel.intraday else first if after else stop - 5, first * bool(after), 1), stop):
        missing, expected = np.flatnonzero(ends == bar), panel.has_row[bar - 1].sum()
        if len(missing) > MOST_MISSING * expected and not (accept_missing or seen.from_vendor):
            names = some([panel.symbols[column] for column in missing])
            seen.late = (
                f"{panel.dates[bar]} lacks {len(missing)} of {expected} symbols: {names}. "
                "If they are suspended, run the command once with --accept-missing."
            )
            stop = bar
            break
    return range(first if after else stop - 1, stop)


def revisions(ours: Block, source: Panel) -> tuple[Floats, str | None]:
    """By what the source has divided each symbol's past, as for a split; and what else it has changed."""
    rows = np.flatnonzero(np.isin(source.dates, ours.dates))
    if not len(rows):
        return np.ones(len(source.symbols)), None
    compared = "open", "close", "factor"
    theirs = Block(source.dates, source.symbols, {name: getattr(source, name) for name in compared})[rows]
    ours = replace(ours, fields={name: ours.field(name) for name in compared})[np.isin(ours.dates, theirs.dates)].under(
        source.symbols
    )
    raw = ours.field("close") / theirs.field("close")
    factors = ours.field("factor") / theirs.field("factor")
    usual = pd.DataFrame(raw * factors).tail(20).median().to_numpy()
    rescaled = usual / factors[-1]
    was_rescaled = (np.abs(carry_forward(raw)[-1] - 1) > 1e-6) & (np.abs(rescaled - 1) > 1e-3)

    tolerance = np.where((np.abs(raw - 1) > 1e-9).mean(axis=0) > 0.5, ROUNDING, 1e-6)
    known = np.isfinite(ours.field("factor")).any(axis=0)
    changed = (np.abs(raw * factors / usual - 1) > tolerance) | (
        known & (np.isnan(ours.field("close")) != np.isnan(theirs.field("close")))
    )
    changed |= np.abs(ours.field("open") / theirs.field("open") / raw - 1) > tolerance
    bars, columns = np.nonzero(changed)
    note = None
    if len(bars):
        names = some([source.symbols[column] for column in np.unique(columns[bars == bars[-1]])])
        day = ours.dates[bars[-1]]
        note = f"The source has revised past bars, most lately those of {names} on {day}. Past fills stand."
    return np.where(was_rescaled, rescaled, 1), note
