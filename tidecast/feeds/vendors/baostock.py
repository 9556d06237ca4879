"""baostock: Shanghai and Shenzhen, with suspensions, ST flags and listing dates, each evening."""

from datetime import date, timedelta
from functools import cache
from typing import Any

import pandas as pd

from tidecast.feeds.vendors.contract import (
    DAILY,
    PRICES,
    Ask,
    Blocked,
    Reply,
    Request,
    UnknownSymbol,
    Vendor,
    VendorError,
    joined,
    length_of,
    with_actions,
)
from tidecast.market import calendar
from tidecast.market.symbols import Instrument

PAGE = 1900  # rows. At 2,000 the library turns the page itself, and takes a failure there for the end.
ERRORS = {"10001004": Blocked, "10001005": Blocked, "10001011": Blocked, "10004011": UnknownSymbol}
FACTS = {"code_name": "name", "ipoDate": "listed", "outDate": "delisted"}
COLUMNS = {"preclose": "pre_close", "isST": "is_st", "turn": "turnover_rate"}
AMOUNTS = {"dividCashPsBeforeTax": "cash", "dividStocksPs": "bonus", "dividReserveToStockPs": "transfer"}


def checked(result: Any) -> Any:
    if result.error_code != "0":
        raise ERRORS.get(result.error_code, VendorError)(f"error {result.error_code}, {result.error_msg.rstrip('。')}")
    return result


@cache
def client() -> Any:
    import baostock

    checked(baostock.login())
    return baostock


def query(name: str, *arguments: Any) -> pd.DataFrame:
    result = checked(getattr(client(), name)(*arguments))
    return pd.DataFrame(result.data, columns=result.fields, dtype=str)


def log_out() -> None:
    client().logout()


def lacks(instrument: Instrument, frequency: str) -> str | None:
    if not instrument.symbol.endswith((".SH", ".SZ")):
        return "bars from outside Shanghai and Shenzhen"
    return "minute bars of indices" if instrument.board == "index" and frequency != DAILY else None


def download(ask: Ask, request: Request) -> Reply:
    number, exchange = request.instrument.symbol.split(".")
    code = f"{exchange.lower()}.{number}"
    listing = ask(query, "query_stock_basic", code).rename(columns=FACTS)
    facts = {fact: value for fact in FACTS.values() for value in listing.get(fact, []) if value}
    start = max(request.start, date.fromisoformat(facts.get("listed", "1990-12-19")))
    end = min(request.end, date.fromisoformat(facts.get("delisted", str(request.end))))
    bars = read_pages(ask, code, request, start, end)
    if request.frequency != DAILY or request.instrument.board == "index" or bars.empty:
        return Reply(bars, facts)

    sessions = pd.DatetimeIndex(calendar.sessions("cn")).date
    skipped = sessions[(sessions >= start) & (sessions < bars.index[0].date())]
    if "listed" in facts and request.instrument.board != "etf" and len(skipped) > 20:  # funds begin only in 2026
        raise VendorError(f"its reply lacks the bars from {skipped[0]} to {skipped[-1]}")
    # Dividends cost a request a year, so only the years with an ex-date are asked for.
    trades = bars[bars["suspended"] == 0]
    moved = (trades["pre_close"] - trades["close"].shift()).abs() > 0.005
    years = {*trades.index[moved].year, *trades.index[moved.shift(-1, fill_value=False)].year}
    plans = [ask(query, "query_dividend_data", code, str(year), "operate") for year in sorted(years)]
    if plans := [plan for plan in plans if len(plan)]:
        bars = with_actions(bars.drop(columns=[*AMOUNTS.values(), "paid"]), read_plans(pd.concat(plans)))
    return Reply(bars, facts)


def read_pages(ask: Ask, code: str, request: Request, start: date, end: date) -> pd.DataFrame:
    """Each page starts on the last day that arrived, so one that was cut short leaves no hole."""
    daily = request.frequency == DAILY
    fields = ["date" if daily else "time", *PRICES, "volume", "amount"]
    if daily and request.instrument.board != "index":
        fields += [*COLUMNS, "tradestatus"]
    a_day = 1 if daily else pd.Timedelta(hours=4) // length_of(request.frequency)
    pages: list[pd.DataFrame] = []
    while start <= end:
        last = min(start + timedelta(weeks=PAGE // a_day // 5, days=-1), end)
        span = str(start), str(last), "d" if daily else request.frequency.removesuffix("m"), "3"
        page = read_bars(ask(query, "query_history_k_data_plus", code, ",".join(fields), *span))
        pages += [page] if len(page) else []
        reached = page.index.max().date() if len(page) else start
        if reached == end or (reached == start and daily and pages):  # every day has a row, so there are no more
            break
        start = reached if reached > start else last + timedelta(days=1)
    return joined(pages)


def read_bars(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        return rows
    stamps = rows.pop("date") if "date" in rows else rows.pop("time").str[:14]
    bars = rows.apply(pd.to_numeric, errors="coerce").rename(columns=COLUMNS).set_axis(pd.DatetimeIndex(stamps))
    return bars.assign(suspended=bars["tradestatus"] == 0) if "tradestatus" in bars else bars


def read_plans(rows: pd.DataFrame) -> pd.DataFrame:
    amounts = rows[list(AMOUNTS)].apply(pd.to_numeric, errors="coerce").rename(columns=AMOUNTS)
    day, paid = (pd.to_datetime(rows[column], errors="coerce") for column in ("dividOperateDate", "dividPayDate"))
    return amounts.assign(date=day, paid=paid)


BAOSTOCK = Vendor(
    "baostock",
    download,
    lacks,
    reach=dict.fromkeys(["5m", "15m", "30m", "60m"], 6 * 366),
    pause=0.05,
    shows_suspensions=True,
    requests_a_day=45_000,  # of 50,000, which leaves some for logging in and for the user's other programs
    farewell=log_out,
)
