"""A paper account's two moves: to settle a bar, and to decide after it. The caller commits them."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from tidecast.engine.books import Office, entries, working
from tidecast.engine.exchange import run_bar
from tidecast.engine.journal.carry import carried, reopen
from tidecast.engine.journal.entries import Ledger, write_entries, write_orders
from tidecast.engine.journal.store import Journal
from tidecast.engine.money import SHARE, UNIT
from tidecast.engine.orders import ENTRY, Kind
from tidecast.engine.slips import slips
from tidecast.errors import some
from tidecast.feeds.streams.messages import Bar
from tidecast.market.headlines import BEFORE_OPEN, decision_moments
from tidecast.market.panel import Panel
from tidecast.workflows.config import Config
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.forecasting import with_source
from tidecast.workflows.own_strategy import UserStrategy, is_native
from tidecast.workflows.paper.corrections import apply_recorded
from tidecast.workflows.paper.deciders import Decider
from tidecast.workflows.paper.forecaster import Forecaster, depth_for
from tidecast.workflows.paper.history import History
from tidecast.workflows.paper.newsroom import mood_in, read_headlines


@dataclass(frozen=True)
class Decision:
    time: str  # of its bar
    delivery: str  # sent, never sent, replayed or provisional
    orders: list[dict[str, Any]]  # as `slips` gives them
    cash: float
    equity: float
    ends_day: bool
    impossible: Sequence[dict[str, Any]] = ()  # orders of which not one lot could be traded


def last_decision(journal: Journal) -> Decision | None:
    stored = journal.fact("decision")
    return Decision(**stored) if stored else None


class Trader:
    """If a move fails or is rolled back, it no longer matches its journal, and a new one is needed."""

    def __init__(self, settings: Config, journal: Journal) -> None:
        settings, self.source = with_source(settings)
        self.config = dump_config(settings)[0]
        self.settings, self.journal, self.ledger = settings, journal, Ledger.of(journal)
        strategy, depth = settings.strategy, depth_for(self.source)
        overlays = strategy.overlays if isinstance(strategy, UserStrategy) else strategy
        depth = None if is_native(settings.strategy) or not depth else max(depth, overlays.volatility_window + 1)
        self.history = History(journal, settings.rules.rulebook(), depth)
        self.forecaster = Forecaster(settings, self.source, journal, self.history)
        self.decider: Decider | None = None
        self.office: Office | None = None  # at the last bar's close
        self.settled = np.zeros(0, ENTRY)  # its entries
        self.seen = 0  # how many of the office's entries the journal has
        last = journal.run("SELECT delivery FROM steps ORDER BY time DESC LIMIT 1")
        self.started, self.undecided = bool(last), last == [(None,)]

    @property
    def last(self) -> datetime | None:
        return self.history.last if self.started else None

    @property
    def exposed(self) -> set[str]:
        """The symbols that it holds, or has orders for."""
        return set(self.journal.fact("books")["positions"])

    def adopt(self, source: Panel, before: datetime | None = None) -> None:
        """The settings and the source's facts, which count from the next move."""
        self.history.adopt(source, before)
        self.office = None
        self.journal.state("config", self.config)
        if lost := [symbol for symbol, shares in self.ledger.shares.items() if shares and symbol not in source.symbols]:
            self.journal.notice(
                "data", f"The account holds {some(lost)}, but the config has no bars to value or sell it by."
            )
        account, began = self.settings.account, self.journal.fact("opening")
        if began and began != [account.cash, account.holdings]:
            self.journal.notice("config", "account.cash and account.holdings count only at an account's first step.")

    def moment(self, decide_at: Any) -> datetime:
        moment: datetime = decision_moments(self.history.panel, decide_at)[-1].item()
        return moment.replace(tzinfo=UTC)

    @property
    def decides_at(self) -> datetime | None:
        """Without news there is nothing to wait for."""
        return self.moment(self.settings.news.decide_at) if self.settings.news else None

    def is_in_time(self, now: datetime) -> bool:
        """Whether orders could still reach the next bar."""
        return self.history.panel.market == "plain" or now < self.moment("pre-open") + BEFORE_OPEN

    def reopen(self, bar: int) -> Office:
        panel, self.seen = self.history.panel, 0
        panel = replace(panel, sentiment=mood_in(panel).sentiment) if is_native(self.settings.strategy) else panel
        self.office = reopen(panel, self.settings.account, bar, self.ledger, self.journal.fact("books"))
        return self.office

    def settle(self, time: datetime, bars: Mapping[str, Bar], closed_by: str) -> None:
        self.history.extend(time, {symbol: bar for symbol, bar in bars.items() if symbol in self.history.followed})
        panel, account = self.history.panel, self.settings.account
        if self.started:
            run_bar((office := self.reopen(len(panel.dates) - 2)).books)
        else:
            self.office = office = Office(panel, account, len(panel.dates) - 1)
            self.ledger.cash, self.started, self.seen = round(account.cash * UNIT), True, 0
            facts = {"cash": self.ledger.cash, "opening": [account.cash, account.holdings], "id": uuid.uuid4().hex}
            for key, value in facts.items():
                self.journal.state(key, self.journal.fact(key) or value)
        self.record(office, after_decision=False)
        while apply_recorded(self.journal, office):
            self.record(office, after_decision=False)
        cash, equity, _ = office.balances[-1].tolist()
        self.journal.add(
            "steps", ["time", "cash", "equity", "closed_by"], [(str(panel.dates[-1]), cash, equity, closed_by)]
        )
        self.undecided, self.settled = True, entries(office.books, 0).copy()

    def correct(self) -> None:
        """Books any fills that the user has recorded since the last bar."""
        if self.started and self.journal.value("SELECT 1 FROM recorded WHERE outcome IS NULL"):
            office = self.reopen(len(self.history.panel.dates) - 1)
            while apply_recorded(self.journal, office):
                self.record(office, after_decision=not self.undecided)
                self.close()
            if (decision := last_decision(self.journal)) and not self.undecided:
                cash, equity, _ = office.balances[-1].tolist()
                self.journal.state("decision", vars(replace(decision, cash=cash / UNIT, equity=equity / UNIT)))

    def decide(self, delivery: str) -> Decision:
        settings, history = self.settings, self.history
        if settings.news:
            read_headlines(self.journal, history, settings.news, settings.training)
        scores, panel = self.forecaster.scores(), history.panel
        office = self.office if self.office and not is_native(settings.strategy) else self.reopen(len(panel.dates) - 1)
        if not self.decider or self.decider.symbols != panel.symbols:
            self.close()
            self.decider = Decider(settings, self.journal, panel)
        targets = self.decider.decide(office, scores, self.settled)
        self.record(office, after_decision=True)

        cash, equity, _ = office.balances[-1].tolist()
        time, orders = str(panel.dates[-1]), slips(office, scores, targets)
        possible, impossible = ([order for order in orders if (order["quantity"] > 0) == can] for can in (True, False))
        decision = Decision(time, delivery, possible, cash / UNIT, equity / UNIT, bool(panel.ends_day[-1]), impossible)
        fit = self.forecaster.edition and self.forecaster.edition.fits.get("plain")
        until = fit.until.isoformat() if fit else None
        self.journal.run("UPDATE steps SET delivery = ?, trained_until = ? WHERE time = ?", delivery, until, time)
        self.journal.state("decision", vars(decision))
        self.undecided = False
        if delivery in ("sent", "never sent"):
            self.tell_of_reinvestments(panel)
        return decision

    def tell_of_reinvestments(self, panel: Panel) -> None:
        """A real broker pays cash, and would refuse to sell shares that only this account has."""
        for column, shares in self.settled[self.settled["kind"] == Kind.REINVESTMENT][["column", "shares"]].tolist():
            if shares:
                self.journal.notice(
                    "data",
                    f"The ex-date of {panel.symbols[column]} on {panel.days[-1]} is booked as {shares / SHARE:+,.12g} "
                    "shares, which later orders count. If it paid cash, you do not have them. Give data.actions to "
                    "have the next one booked as it is paid.",
                )

    def record(self, office: Office, after_decision: bool) -> None:
        news = entries(office.books, self.seen)
        self.seen += len(news)
        write_entries(self.journal, self.ledger, news, office.panel, after_decision)
        write_orders(self.journal, working(office.books), office.panel)
        self.journal.state("books", carried(office))

    def close(self) -> None:
        if self.decider:
            self.decider.close()
        self.decider = None
