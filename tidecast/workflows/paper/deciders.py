"""An account's strategy, with the state that it had: brought back by showing it the journal. No model runs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tidecast.engine.books import Office
from tidecast.engine.desk import act, brief, open_desk
from tidecast.engine.journal.entries import places, read_entries
from tidecast.engine.journal.store import Journal
from tidecast.engine.loop import consult
from tidecast.engine.orders import Kind
from tidecast.engine.structs import Records
from tidecast.market.blocks import Block
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.strategies.contract import HOLD, SYMBOL, Overlays, Policy, State
from tidecast.workflows.config import Config
from tidecast.workflows.own_strategy import UserStrategy, is_native

if TYPE_CHECKING:
    from tidecast.engine.cerebro.live import Running, Step


def past_scores(journal: Journal, panel: Panel) -> Floats:
    scores, shown = np.full(panel.close.shape, np.nan), journal.block("briefings")
    if shown:
        scores[np.searchsorted(panel.dates, shown.dates)] = shown.under(panel.symbols).field("score")
    return scores


class Decider:
    """For one list of symbols."""

    def __init__(self, settings: Config, journal: Journal, panel: Panel) -> None:
        self.settings, self.journal, self.columns = settings, journal, panel.columns
        self.symbols = symbols = panel.symbols
        self.running: Running | None = None
        if is_native(settings.strategy):
            self.policy = Policy(print, np.zeros(0), Overlays.model_validate({}))  # never asked
            return
        self.policy, names = settings.strategy.policy(len(symbols)), np.array(symbols, SYMBOL)
        if shown := journal.block("briefings"):
            fields = shown.under(symbols).fields
            holdings, costs = np.nan_to_num(fields["holdings"]), np.nan_to_num(fields["costs"])
            commission, least = (np.fmax.reduce(fields[name], axis=1) for name in ("commission", "min_commission"))
            for bar, date in enumerate(shown.dates.astype("datetime64[s]")):
                state = State(
                    self.policy.memory, names, date, fields["prices"][bar], costs[bar], commission[bar], least[bar]
                )
                consult(self.policy.decide, fields["seen"][bar], holdings[bar], state, self.columns)

    def decide(self, office: Office, scores: Floats, settled: Records) -> Floats:
        """Places its orders, journals what it was shown, and returns its targets."""
        panel, forecasts = office.panel, np.full(office.panel.close.shape, np.nan)
        forecasts[-1], before = scores, self.journal.fact("unscaled") or {}
        wanted = np.array([before.get(symbol, 0.0) for symbol in self.symbols])
        desk = open_desk(office, forecasts, self.policy, wanted)
        seen, holdings, state = brief(desk)
        shown = {"score": scores, "seen": seen, "holdings": holdings, "prices": state.prices, "costs": state.costs}
        shown |= {name: np.full(len(scores), getattr(state, name)) for name in ("commission", "min_commission")}
        self.journal.add_block(
            "briefings", Block(panel.dates[-1:], self.symbols, {k: v[None] for k, v in shown.items()})
        )
        if is_native(self.settings.strategy):
            self.run_cerebro(office, scores, settled)
            targets = np.full(len(scores), HOLD)
        else:
            act(desk, targets := consult(self.policy.decide, seen, holdings, state, self.columns))
            unscaled = {self.symbols[column]: wanted[column] for column in np.flatnonzero(wanted)}
            self.journal.state("unscaled", unscaled)
        if not self.journal.fact("heeded"):
            self.journal.state("heeded", not self.running or self.running.broker.heeded)
        return targets

    def run_cerebro(self, office: Office, scores: Floats, settled: Records) -> None:
        from tidecast.engine.cerebro.live import PaperBroker, Running, Step
        from tidecast.engine.cerebro.mirror import as_entry

        panel, strategy = office.panel, self.settings.strategy
        assert isinstance(strategy, UserStrategy)
        # An indicator on a forecast starts with the first, which only a fresh start can tell it of.
        if self.running and not (np.isnan(self.running.broker.forecasts).all(axis=0) & ~np.isnan(scores)).any():
            cash, equity, _ = office.balances[-1].tolist()
            step = Step(cash, equity, [as_entry(entry) for entry in settled.tolist()])
            self.running.decide(panel, np.vstack([self.running.broker.forecasts, scores]), step, office)
            return
        self.close()
        broker = PaperBroker(panel, past_scores(self.journal, panel), past_steps(self.journal, panel), office)
        self.running = Running(strategy.kind, strategy.parameters, broker, self.settings.backtrader)

    def close(self) -> None:
        if self.running:
            self.running.close()
        self.running = None


def past_steps(journal: Journal, panel: Panel) -> dict[int, "Step"]:
    from tidecast.engine.cerebro.live import Step
    from tidecast.engine.cerebro.mirror import as_entry

    balances: list[Any] = journal.run("SELECT cash, equity FROM steps ORDER BY time")
    steps = {bar: Step(*each) for bar, each in enumerate(balances, len(panel.dates) - len(balances))}
    entries, after_decision = read_entries(journal, panel)
    for entry, is_after in zip(map(as_entry, entries.tolist()), after_decision, strict=True):
        (steps[entry.bar].decided if is_after else steps[entry.bar].settled).append(entry)
    orders = journal.frame("SELECT * FROM orders ORDER BY id")
    for bar, column, order in zip(*places(orders, panel), orders.itertuples(), strict=True):
        steps[bar].orders[column, Kind[order.kind], order.side].append(order.id)
    return steps
