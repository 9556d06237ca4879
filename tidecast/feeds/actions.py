"""The actions table: dividends, bonus shares and splits, checked against the prices that they fall on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.errors import TidecastError, some
from tidecast.feeds.header import KEYS, Headings
from tidecast.feeds.keys import read_tables, without_repeats
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_days, read_moments
from tidecast.market.limits import off_tick, ticks_at
from tidecast.market.panel import DECLARED, Panel
from tidecast.market.symbols import Market

AMOUNTS: Headings = {
    "cash": ["cash", "cashpershare", "dividend", "dividends", "cashdividend", "cashdivtax", "dividcashpsbeforetax"],
    "bonus": ["bonus", "bonusshares", "bonussharespershare", "stkborate", "dividstocksps"],
    "transfer": ["transfer", "transfershares", "transfersharespershare", "stkcorate", "dividreservetostockps"],
    "split": ["split", "splits", "splitratio", "stocksplits"],
}
HEADINGS: Headings = {
    "date": ["exdate", "exdividenddate", "dividoperatedate", "除权除息日", *KEYS["date"]],
    "stage": ["divproc", "方案进度"],
    "paid": ["paid", "paydate", "paymentdate", "dividpaydate", "派息日"],
    **AMOUNTS,
}
PAR = 1  # at which bonus shares are taxed


def load_actions(source: Any, panel: Panel) -> tuple[NDArray[np.void], list[str]]:
    """Each falls on its symbol's first trade from the ex-date. The panel shows the ex-dates of its own columns."""
    rows, tables = read_tables(source, HEADINGS, list(AMOUNTS), panel.market, read_actions, only=panel.symbols)
    for amount in AMOUNTS:
        without_repeats(rows.loc[rows[amount].notna(), ["symbol", "date", amount]], tables, "Add them up in one row.")
    columns = pd.Index(panel.symbols).get_indexer(rows["symbol"])
    if len(rows) and (columns < 0).all():
        raise TidecastError(
            f"{tables[0].name} has none of the bars' symbols (such as {panel.symbols[0]}). Give it a symbol column."
        )
    rows = rows.assign(column=columns, place=rows.index.to_flat_index())[columns >= 0]
    rows = rows.groupby(["column", "date"], as_index=False).first().fillna(dict.fromkeys(AMOUNTS, 0))

    found: dict[tuple[int, int], tuple[Any, ...]] = {}
    places = {}
    for column, events in rows.groupby("column"):
        trades = np.flatnonzero(panel.traded[:, column])
        turns = np.searchsorted(panel.days[trades], events["date"].to_numpy("datetime64[D]"))
        for event, turn in zip(events.itertuples(), turns, strict=True):
            if 0 < turn < len(trades):
                # Several may pass during one suspension.
                key = trades[turn], column
                shares, cash, taxable, _ = found.get(key, (1, 0, 0, None))
                cash, taxable = cash + shares * event.cash, taxable + shares * (event.cash + PAR * event.bonus)
                shares *= (1 + event.bonus + event.transfer) * (event.split or 1)
                found[key], places[key] = (shares, cash, taxable, event.paid.to_datetime64()), event.place
    for key, (shares, cash, *_) in found.items():
        if problem := mismatch(panel, *key, shares, cash):
            number, line = places[key]
            tables[number].fail_at(line, problem)

    declared = np.array([(*key, *found[key]) for key in sorted(found)], DECLARED)
    unchecked = [symbol for column, symbol in enumerate(panel.symbols) if is_unchecked(panel, declared, column)]
    undeclared = len(set(zip(*panel.ex_ratios[:2], strict=True)) - set(found))
    notes = {
        f"Ex-dates that the bars show and data.actions lacks: {undeclared:,}, reinvested free of tax.": undeclared,
        f"The prices of {some(unchecked)} are taken for raw. If they are adjusted, dividends count twice.": unchecked,
    }
    return declared, [note for note, applies in notes.items() if applies]


def is_unchecked(panel: Panel, declared: NDArray[np.void], column: int) -> bool:
    """Whether only the prices can vouch for a symbol's actions. Fails if, all together, they speak against them."""
    own = declared[declared["column"] == column]
    if panel.has_ex_dates[column] or not len(own):
        return False
    close = panel.last_close[:, column]
    gaps = np.log(panel.fill_price[1:, column] / close[:-1])
    drops = np.log(close[own["bar"] - 1] * own["shares"] / (close[own["bar"] - 1] - own["cash"]))
    seen, spread = gaps[own["bar"] - 1], max(1.5 * np.nanmean(np.abs(gaps)), 0.003)
    # The log odds that no price dropped. One day's news may hide one drop, so each counts for little.
    if np.clip(((seen + drops) ** 2 - seen**2) / (2 * spread**2), -3, 3).sum() > 6:
        raise TidecastError(
            f"The prices of {panel.symbols[column]} do not drop on the ex-dates of data.actions as its amounts say, "
            "so those would be paid for nothing. Give raw prices and amounts per share, or leave out data.actions."
        )
    return True


def read_actions(table: Table, symbols: pd.Series, market: Market) -> pd.DataFrame:
    if "stage" in table.rows:
        table = replace(table, rows=table.rows[table.text("date").notna()])  # the others are only proposals
        symbols = symbols[table.rows.index]
    # 4:1 and 4/1 are four new shares for each old one.
    ratio = replace(table, rows=table.text("split").str.extract(r"^(?P<split>[^:/]*)[:/]?(?P<old>.*)$"))
    amounts = pd.DataFrame({amount: table.numbers(amount) for amount in AMOUNTS if amount != "split"}, table.rows.index)
    amounts["split"] = ratio.numbers("split") / pd.Series(ratio.numbers("old"), table.rows.index).fillna(1)
    dates, paid = read_moments(table, market), read_days(table, "paid")
    table.refuse(
        {
            "an amount is negative. Write each per share held; a split of 1 for 10 is 0.1.": (amounts < 0).any(axis=1),
            "that many new shares cannot be right. Write them per share held.": (amounts > 1e6).any(axis=1),
            "it is paid before its ex-date. Correct one of the dates.": paid < dates,
        }
    )
    return amounts.mask(amounts == 0).assign(date=dates, paid=paid)


def mismatch(panel: Panel, bar: int, column: int, shares: float, cash: float) -> str | None:
    """An action that the prices do not bear out would pay for nothing, or pay twice."""
    instrument, day = panel.instruments[column], panel.days[bar]
    close = panel.last_close[bar - 1, column]
    reference = (close - cash) / shares
    told = f"this takes {instrument.symbol} from {close:.6g} to {reference:.6g} on {day}"
    per_share = "Check that the date is the ex-date, that amounts are per share, and that the prices are raw."
    if reference <= 0:
        return f"{told}. {per_share}"
    if instrument.symbol in panel.adjusted:
        return (
            f"the prices of {instrument.symbol} are already adjusted, so this would count twice. Give raw prices, or "
            "leave out data.actions."
        )
    if panel.has_ex_dates[column]:
        shown = close * panel.factor[bar - 1, column] / panel.factor[bar, column]
        # The exchange leaves treasury shares out, so its figure differs a little from the textbook's.
        slack = 0.011 + 3e-4 * close + min(0.1 * abs(close - shown), 0.01 * shown)
        return f"{told}, but the bars say {shown:.6g}. {per_share}" if abs(shown - reference) > slack else None
    recent = slice(max(bar - 20, 0), bar)
    closes = panel.last_close[recent, [column]]
    if off_tick(closes, ticks_at(panel.rules, instrument, panel.days[recent], closes)).mean() > 0.5:
        return (
            f"the prices of {instrument.symbol} before {day} are off the ticks, and so already adjusted: this would "
            "count twice. Give raw prices, add an adj_close column to the bars, or leave out data.actions."
        )
    price = panel.fill_price[bar, column]
    if abs(np.log(price / reference)) > 0.08 + abs(np.log(price / close)):
        return f"{told}, but it traded at {price:.6g}. {per_share}"
    return None
