"""What a reader should know about how a run was traded."""

import numpy as np
import pandas as pd

from tidecast.engine.orders import EXPLANATIONS, Reason
from tidecast.engine.settings import Account
from tidecast.engine.statement import Statement
from tidecast.errors import some
from tidecast.market.limits import ticks_at
from tidecast.market.panel import Panel


def trading_notes(statement: Statement, account: Account) -> list[str]:
    panel = statement.panel
    return [
        *order_notes(statement, panel),
        *holding_notes(statement, panel, account),
        *rule_notes(statement, panel, account),
    ]


def order_notes(statement: Statement, panel: Panel) -> list[str]:
    orders, notes = statement.orders, []
    count, refused = orders["order"].nunique(), orders["reason"][orders["status"] == "refused"]
    if not statement.heeded:
        notes.append("The strategy never read data.forecast, so the model's figures say nothing of its trades.")
    if orders.empty:
        notes.append("The strategy placed no orders.")
    elif len(refused) > count / 5:
        notes.append(f"{len(refused):,} of {count:,} orders were refused, mostly: {refused.mode()[0]}.")
    if len(too_large := orders[orders["reason"] == EXPLANATIONS[Reason.VOLUME]]):
        # An amount that shows the prices to be raw shows the volume's unit too.
        doubt = "" if panel.raw.issuperset(too_large["symbol"]) else " If the volume is in lots, set data.volume_unit."
        notes.append(
            f"{too_large['order'].nunique():,} of {count:,} orders were held back by account.volume_share.{doubt}"
        )
    if statement.ambiguous_bars:
        notes.append(
            f"Ambiguous bars: {statement.ambiguous_bars:,}. Each could not show which of two prices came first, "
            "and took the worse outcome."
        )
    waited = set(orders["symbol"][orders["reason"] == EXPLANATIONS[Reason.T_PLUS_ONE]])
    if funds := [
        i.symbol for i in panel.instruments if i.board == "etf" and "t_plus_one" not in i.rules and i.symbol in waited
    ]:
        notes.append(f"T+1 held up sales of {some(funds)}. If a fund trades T+0, give it t0 = 1 in data.instruments.")
    if calls := orders["date"][orders["type"] == "margin-call"].nunique():
        notes.append(f"Margin calls: {calls:,}. Each cut every position at that bar's close.")
    return notes


def holding_notes(statement: Statement, panel: Panel, account: Account) -> list[str]:
    events, notes = statement.events, []
    if delisted := events["symbol"][events["event"].isin(["cash-out", "write-off"])].tolist():
        outcome = "cashed out at the last close" if account.delisting == "cash-out" else "written off"
        notes.append(f'Delisted while held: {some(delisted)}; {outcome}, as account.delisting = "{account.delisting}".')
    if ended := [
        s for s, listed in zip(panel.symbols, panel.listed[-1], strict=True) if s in statement.holdings and not listed
    ]:
        notes.append(
            f"The bars of {some(ended)} end while held, and the last close counts as in a suspension. "
            "If that was a delisting, give its date in data.instruments."
        )
    reinvested = set(events["symbol"][events["event"] == "reinvestment"])
    rates = [
        panel.rules.dividend_tax(i, panel.days[-1].item()).max() for i in panel.instruments if i.symbol in reinvested
    ]
    if any(rates) and not len(panel.declared):
        notes.append(
            f"Dividends were reinvested free of a tax of up to {max(rates):.0%}. To book it, give data.actions."
        )
    if (events["event"] == "borrow-fee").any():
        notes.append(f"Any symbol could be borrowed, at {account.borrow_fee:.2%} a year. In practice, many cannot.")
    return notes


def rule_notes(statement: Statement, panel: Panel, account: Account) -> list[str]:
    notes = []
    if panel.rules.overrides:
        notes.append(f"The market's rules were overridden: {', '.join(panel.rules.overrides)}.")
    fills = statement.fills
    cells = (
        np.searchsorted(panel.dates, fills["date"].to_numpy(panel.dates.dtype)),
        pd.Index(panel.symbols).get_indexer(fills["symbol"]),
    )
    rise = (fills["price"] / panel.reference[cells] - 1) * np.where(fills["side"] == "buy", 1, -1)
    locked = (panel.high[cells] == panel.low[cells]) & (np.abs(rise - 0.05) < 0.004)
    if panel.market == "cn" and not panel.is_st.any() and locked.any():
        notes.append(
            f"Fills on bars stuck at a 5% move: {locked.sum():,}. If those were ST stocks, nobody could have had them: "
            "give the bars an is_st column."
        )
    if np.isnan(panel.high[cells] + panel.low[cells]).any() and (statement.orders["type"] != "market").any():
        notes.append("Bars without a high and a low hide what stops and limits met. A stop there fills at the close.")
    if panel.intraday and len(statement.fills):
        fill = statement.fills.iloc[-1]
        instrument = panel.instruments[panel.symbols.index(fill["symbol"])]
        half_tick = ticks_at(panel.rules, instrument, panel.days[-1:], np.array([fill["price"]]))[0] / fill["price"] / 2
        if half_tick > account.slippage:
            notes.append(
                f"Half a tick of {fill['symbol']} is {half_tick:.3%}, more than account.slippage. Intraday prices "
                "bounce between bid and ask, which passes for profit unless slippage covers the spread."
            )
    return notes
