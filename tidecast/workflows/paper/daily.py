"""One step, as from cron: catch up, give the next orders, and stop."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from tidecast.engine.journal.store import InUse, open_journal
from tidecast.errors import TidecastError
from tidecast.feeds.streams.messages import Clock
from tidecast.feeds.streams.telling import tell_rescaled
from tidecast.market.rules import SESSIONS
from tidecast.usercode import check_not_loading
from tidecast.workflows.config_file import Settings, load_config
from tidecast.workflows.paper.follower import Follower
from tidecast.workflows.paper.newsroom import file_headlines
from tidecast.workflows.paper.outbox import deliver, notify, tell_of_missed, title_of, write_health, write_orders
from tidecast.workflows.paper.polling import Poll, complete_bars, poll, revisions
from tidecast.workflows.paper.settings import SECRETS
from tidecast.workflows.paper.trader import Decision, Trader, last_decision

WAIT = 600  # seconds, for another step on the same account


@dataclass(frozen=True)
class Step:
    decisions: list[Decision]  # made by this step, oldest first
    latest: Decision | None  # the one that stands, or a provisional one
    late: str | None
    notices: list[str]
    undelivered: str | None  # why the orders did not reach the phone or their file


@contextmanager
def open_trader(
    config: Settings, account: str | os.PathLike[str], overrides: Sequence[str], wait: float
) -> Iterator[Trader]:
    """Any failure is notified, even one in the config itself."""
    check_not_loading("trade the account")
    folder, urls = Path(account), os.environ.get(SECRETS["notify"], "").split()
    try:
        settings, _ = load_config(config, overrides)
        urls = settings.paper.notify
        with open_journal(folder, wait) as journal, closing(Trader(settings, journal)) as trader:
            yield trader
    except Exception as error:
        with suppress(OSError):
            if not isinstance(error, InUse):
                write_health(folder, "failed", str(error))
        with suppress(TidecastError):
            notify(urls, title_of(folder), f"Failed: {error}")
        raise


def catch_up(
    follower: Follower, seen: Poll, accept_missing: bool = False, until: datetime | None = None
) -> Iterator[Decision]:
    """On all that a poll found complete, or on that part of it which a stream needs."""
    trader, journal, panel = follower.trader, follower.journal, seen.panel
    follower.source, rescaled = panel, np.ones(len(panel.symbols))
    bars = complete_bars(seen, trader.last, accept_missing)
    if until is None:
        follower.forget(datetime.max)  # what an earlier poll left waiting, the user may since have mended
    if seen.late and not trader.started:
        return
    with journal.transaction():
        if trader.started:
            rescaled, note = revisions(trader.history.block, panel)
            trader.adopt(panel)
            if note:
                journal.notice("revision", note)
        if seen.headlines is not None:
            file_headlines(journal, seen.headlines)
    for bar in bars:
        if until is None or panel.dates[bar] <= np.datetime64(until):
            follower.take(("", message) for message in tell_rescaled(panel, bar, rescaled))
    if until is None:
        follower.take([("", Clock(time=follower.now or datetime.now(UTC)))])
    yield from follower.advance()


def exchange_zone(trader: Trader) -> ZoneInfo:
    known = trader.history.panel if trader.started else poll(trader.settings, trader.source, None, "nothing").panel
    return ZoneInfo(SESSIONS[known.market].zone)


def paper_step(
    config: Settings,
    account: str | os.PathLike[str],
    overrides: Sequence[str] = (),
    now: datetime | str | None = None,
    accept_missing: bool = False,
) -> Step:
    """`now` stands in for the clock. Without a zone, it is the exchange's."""
    now = datetime.fromisoformat(now) if isinstance(now, str) else now
    with open_trader(config, account, overrides, WAIT) as trader:
        journal, urls = trader.journal, trader.settings.paper.notify
        if now and not now.tzinfo:
            now = now.replace(tzinfo=exchange_zone(trader))
        seen = poll(trader.settings, trader.source, now, "recent")
        follower = Follower(trader, seen.panel, WAIT, now)
        follower.trusts_next = accept_missing
        decisions, late = list(catch_up(follower, seen, accept_missing)), follower.trouble or seen.late
        tell_of_missed(journal, decisions if trader.undecided else decisions[:-1])
        write_health(journal.folder, "late" if late else "ok", late, seen.feeds)
        latest, undelivered = last_decision(journal), None
        if trader.undecided:
            with journal.transaction(keep=False):
                latest = trader.decide("provisional")
        try:
            deliver(journal, urls)
            if latest and latest.delivery == "provisional":
                write_orders(journal.folder, latest)
            if late:
                notify(urls, title_of(journal.folder), f"Data late. {late}")
        except (TidecastError, PermissionError) as error:  # a spreadsheet may have the orders open
            undelivered = str(error)
        failed = [f"{feed.feed}: {feed.error}" for feed in seen.feeds if feed.error]
        return Step(decisions, latest, late, journal.fresh_notices + failed, undelivered)
