"""akshare, for Eastmoney: Shanghai, Shenzhen and Beijing, during the day too."""

from datetime import time, timedelta
from typing import Any

import pandas as pd

from tidecast.feeds.vendors.contract import DAILY, Ask, Reply, Request, Vendor, merged, with_actions
from tidecast.market.symbols import Instrument

LOT = 100
COLUMNS = {
    **{"日期": "date", "时间": "date", "开盘": "open", "最高": "high", "最低": "low", "收盘": "close"},
    **{"成交量": "volume", "成交额": "amount", "换手率": "turnover_rate", "涨跌额": "change"},
}
FOR_TEN_SHARES = {"现金分红-现金分红比例": "cash", "送转股份-送股比例": "bonus", "送转股份-转股比例": "transfer"}


def query(name: str, arguments: dict[str, Any]) -> pd.DataFrame:
    import akshare

    try:
        return getattr(akshare, name)(**arguments)
    except (TypeError, ValueError) as error:  # how most of its functions meet no data, or an empty list of bars
        if "NoneType" not in str(error) and "axis has 0 elements" not in str(error):
            raise
        return pd.DataFrame()


def lacks(instrument: Instrument, frequency: str) -> str | None:
    if instrument.market != "cn":
        return "bars from outside mainland China"
    return "minute bars of indices" if instrument.board == "index" and frequency != DAILY else None


def download(ask: Ask, request: Request) -> Reply:
    # The functions for stocks would take a Shanghai fund or index for the Shenzhen stock of the same number.
    (number, exchange), board = request.instrument.symbol.split("."), request.instrument.board
    if request.frequency != DAILY:
        name = "fund_etf_hist_min_em" if board == "etf" else "stock_zh_a_hist_min_em"
        bars = read_bars(ask(query, name, {"symbol": number, "period": request.frequency.removesuffix("m")}))
        return Reply(with_auctions(bars) if len(bars) else bars)

    name = {"etf": "fund_etf_hist_em", "index": "stock_zh_index_daily_em"}.get(board, "stock_zh_a_hist")
    code = exchange.lower() + number if board == "index" else number
    span = {"start_date": f"{request.start:%Y%m%d}", "end_date": f"{request.today:%Y%m%d}"}
    bars = read_bars(ask(query, name, {"symbol": code, **span}))
    if board == "index" or bars.empty:
        return Reply(bars)
    # The day's change shows an ex-date only if it is from the reference price. Where it is not, the plans must.
    reference = (bars["close"] - bars["change"]).round(3)
    bars["pre_close"] = reference.mask((reference - bars["close"].shift()).abs() < 0.0005)
    if board != "etf" and len(plans := ask(query, "stock_fhps_detail_em", {"symbol": number})):
        amounts = plans[list(FOR_TEN_SHARES)].rename(columns=FOR_TEN_SHARES) / 10
        bars = with_actions(bars, amounts.assign(date=pd.to_datetime(plans["除权除息日"])))
    return Reply(bars)


def read_bars(rows: pd.DataFrame) -> pd.DataFrame:
    if rows.empty:
        return rows
    bars = rows.rename(columns=COLUMNS)
    return bars.assign(volume=bars["volume"] * LOT).set_axis(pd.DatetimeIndex(bars["date"])).drop(columns="date")


def with_auctions(bars: pd.DataFrame) -> pd.DataFrame:
    """One-minute bars give the opening auction a row of its own, and have opens only on the latest day."""
    auction = bars.index.time == time(9, 30)
    bars = bars.assign(open=bars["open"].mask(auction, bars["close"]).replace(0, float("nan")))
    return merged(bars, bars.index + pd.to_timedelta(auction.astype(int), "min"))


AKSHARE = Vendor(
    "akshare",
    download,
    lacks,
    reach={"1m": 20, **dict.fromkeys(["5m", "15m", "30m", "60m"], 366)},  # it sends what it has, which is less
    pause=1.0,
    settle=timedelta(minutes=5),
)
