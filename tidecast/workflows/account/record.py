"""All that an account has seen and done, in the forms that a backtest has. It runs none of the user's code."""

import os
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tidecast.engine.books import BALANCE
from tidecast.engine.journal.carry import reopen
from tidecast.engine.journal.entries import Ledger, read_entries
from tidecast.engine.journal.reading import snapshot
from tidecast.engine.statement import Statement, set_out
from tidecast.engine.structs import Records
from tidecast.market.blocks import Block
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.workflows.choices import FIXED_SECTIONS, parse
from tidecast.workflows.config import Config
from tidecast.workflows.paper.history import stored_panel

WITH_CODE = ("model", "strategy", "backtrader")  # the sections that may name a user's file
RECORDED = """SELECT "order", quantity, price FROM recorded
    WHERE id IN (SELECT MAX(id) FROM recorded WHERE outcome = 'booked' GROUP BY "order") ORDER BY id"""


@dataclass(frozen=True)
class Record:
    sections: dict[str, Any]  # the last config
    settings: Config  # the same with the opening cash and holdings. The sections WITH_CODE are left as they are
    panel: Panel
    ledger: Ledger
    carry: dict[str, Any]  # the rest of the books
    entries: Records
    balances: Records
    briefings: Block  # what each decision was shown
    headlines: pd.DataFrame  # those that a decision has read: date, symbol, text, score
    deliveries: Counter[str]
    recorded: list[tuple[int, int, float]]  # the user's own fills: order, quantity and price
    heeded: bool  # as in Statement

    @property
    def first(self) -> int:
        return len(self.panel.dates) - len(self.balances)

    @property
    def scores(self) -> Floats:
        scores = np.full(self.panel.close.shape, np.nan)
        scores[np.searchsorted(self.panel.dates, self.briefings.dates)] = self.briefings.field("score")
        return scores

    @cached_property
    def statement(self) -> Statement:
        """The books are opened on a copy of the panel, which takes their arrays with it."""
        last, balances = len(self.panel.dates) - 1, self.balances.copy()
        office = reopen(replace(self.panel), self.settings.account, last, self.ledger, self.carry)
        balances[-1] = office.balances[-1]  # a recorded fill may have been booked since that step
        return replace(set_out(office, last, self.entries, balances), heeded=self.heeded)


def read_record(account: str | os.PathLike[str]) -> Record:
    with snapshot(Path(account)) as journal:
        sections, (cash, holdings) = tomllib.loads(journal.fact("config")), journal.fact("opening")
        parts: dict[str, Any] = {
            name: parse(name, kind, sections.get(name, {}))
            for name, kind in FIXED_SECTIONS.items()
            if name not in WITH_CODE and (name != "news" or name in sections)
        }
        settings = Config(**parts, **{name: sections.get(name, {}) for name in WITH_CODE})
        settings = replace(settings, account=settings.account.model_copy(update={"cash": cash, "holdings": holdings}))

        panel = stored_panel(journal, settings.rules.rulebook())
        headlines = journal.frame(
            "SELECT time AS date, symbol, text, score FROM headlines WHERE time > '' ORDER BY known_at, id"
        )
        return Record(
            sections,
            settings,
            panel,
            Ledger.of(journal),
            journal.fact("books"),
            read_entries(journal, panel)[0],
            np.array(journal.run("SELECT cash, equity, 0 FROM steps ORDER BY time"), BALANCE),
            (journal.block("briefings") or Block(panel.dates[:0], panel.symbols, {})).under(panel.symbols),
            headlines.assign(date=np.array(headlines["date"].tolist(), panel.dates.dtype)),
            Counter(dict(journal.run("SELECT delivery, COUNT(*) FROM steps WHERE delivery IS NOT NULL GROUP BY 1"))),
            journal.run(RECORDED),
            journal.fact("heeded") is not False,
        )
