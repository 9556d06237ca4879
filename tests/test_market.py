import time
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pandas as pd
import pytest
from helpers import NAN, bars, panel_of, random_walk

from tidecast.market.limits import price_limits
from tidecast.market.rules import Rulebook
from tidecast.market.symbols import Instrument, identify


def limits_on(board, day, references, is_st=False):
    days, stock = np.array([day], "datetime64[D]"), Instrument("X", "cn", board)
    return np.vstack(price_limits(Rulebook(), stock, days, np.array([references]), np.array(is_st)))


@pytest.mark.parametrize(
    ("spellings", "symbol", "market", "board"),
    [
        (
            "600000 sh.600000 sh600000 600000.XSHG 600000.ss SH#600000 SHSE.600000 600000.SSE SSE:600000 600000sh",
            "600000.SH",
            "cn",
            "main",
        ),
        ("000001 sz.000001 000001.XSHE", "000001.SZ", "cn", "main"),
        ("sh.000001 000001.SH", "000001.SH", "cn", "index"),
        ("300274", "300274.SZ", "cn", "chinext"),
        ("688981", "688981.SH", "cn", "star"),
        ("920002 920002.BJSE", "920002.BJ", "cn", "bse"),
        ("510300", "510300.SH", "cn", "etf"),
        ("00700.HK 700.hk 00700 HK.00700 hk00700 00700.XHKG HKEX:700", "0700.HK", "hk", "hk"),
        ("aapl AAPL.US US.AAPL AAPL.O NASDAQ:AAPL", "AAPL", "us", "us"),
        ("BRK.B brk-b BRK-B.US", "BRK.B", "us", "us"),
        ("spx", "SPX", "us", "index"),
        ("my_fund", "MY_FUND", "plain", "plain"),
    ],
)
def test_symbols(spellings, symbol, market, board):
    assert {(i.symbol, i.market, i.board) for i in map(identify, spellings.split())} == {(symbol, market, board)}


def test_a_code_without_its_zeros_needs_a_market():
    assert identify("1", "cn").symbol == "000001.SZ"
    with pytest.raises(ValueError, match="lost its zeros"):
        identify("700")


@pytest.mark.parametrize(
    ("board", "day", "reference", "is_st", "limits"),
    [
        ("main", "2024-01-08", 10.35, False, (9.32, 11.39)),
        ("main", "2024-01-08", 5.35, False, (4.82, 5.89)),
        ("main", "2026-07-03", 3.30, True, (3.14, 3.47)),
        ("main", "2026-07-06", 3.30, True, (2.97, 3.63)),
        ("main", "1996-12-13", 10.00, False, (NAN, NAN)),
        ("main", "2024-01-08", 0.04, False, (0.03, 0.05)),
        ("chinext", "2020-08-21", 25.55, False, (23.00, 28.11)),
        ("chinext", "2020-08-24", 25.55, False, (20.44, 30.66)),
        ("bse", "2024-01-08", 84.63, False, (59.25, 110.01)),
        ("etf", "2024-01-08", 3.955, False, (3.560, 4.351)),
    ],
)
def test_price_limits(board, day, reference, is_st, limits):
    found = limits_on(board, day, [reference], is_st)
    assert np.ravel(found) == pytest.approx(limits, nan_ok=True)


def test_every_limit_from_1_to_100_yuan_matches_decimal_arithmetic():
    cents = np.arange(100, 10_001)
    found = limits_on("main", "2024-01-08", cents / 100)
    for limits, ratio in zip(found, ["0.9", "1.1"], strict=True):
        exact = [int((int(cent) * Decimal(ratio)).quantize(Decimal(1), ROUND_HALF_UP)) for cent in cents]
        assert np.rint(limits * 100).tolist() == exact


def test_a_limit_shows_through_adjusted_prices():
    # Raw 5.34 to 5.87 is the limit, though only 9.93%.
    panel = panel_of(bars(np.array([5.34, 5.87]) * 0.7312))
    assert (panel.open >= panel.limits[1])[:, 0].tolist() == [False, True]


@pytest.mark.parametrize("machine_zone", ["UTC", "Asia/Shanghai", "America/Los_Angeles"])
def test_a_decision_in_shanghai_sees_no_unfinished_us_bar(machine_zone, monkeypatch):
    reset = getattr(time, "tzset", lambda: None)
    frame = pd.concat([bars([10, 11, 12], symbol, "2024-01-04") for symbol in ("600000.SH", "AAPL")])
    with monkeypatch.context() as patch:
        patch.setenv("TZ", machine_zone)
        reset()
        panel = panel_of(frame, end=datetime.fromisoformat("2024-01-08T15:30+08:00"))
    reset()
    assert [str(panel.dates[traded][-1]) for traded in panel.traded.T] == ["2024-01-08", "2024-01-05"]


def test_the_outcome_runs_from_next_open_to_next_open_with_dividends():
    frame = bars([10, 10.5, 9.9, 10.4], open=[10, 10.2, 9.6, 10.08], adj_factor=[1, 1, 1.1, 1.1])
    panel = panel_of(frame)
    assert panel.forward_returns(1)[:, 0] == pytest.approx([9.6 * 1.1 / 10.2 - 1, 0.05, NAN, NAN], nan_ok=True)
    assert panel.forward_returns(2)[0, 0] == pytest.approx(10.08 * 1.1 / 10.2 - 1)
    assert np.isnan(panel.forward_returns(9)).all()


def test_opens_are_distrusted_only_while_they_follow_the_last_close():
    frame = random_walk(0, days=400, symbol="^INDEX")
    frame.loc[1:199, "open"] = frame["close"].shift() * 1.0001
    stale = panel_of(frame.assign(open=frame["open"] * np.where(frame.index >= 200, 1.005, 1))).fills_at_close[:, 0]
    assert stale[20:200].all()
    assert not stale[260:].any()


def test_a_stock_that_often_opens_unchanged_still_fills_at_the_open():
    frame = random_walk(0, days=300, symbol="601988.SH")
    frame["open"] = frame["open"].where(frame.index % 3 == 1, frame["close"].shift())
    assert not panel_of(frame).fills_at_close[20:].any()


@pytest.mark.parametrize(
    ("symbol", "spacing", "expected"),
    [("AAPL", "B", 252), ("600000.SH", "B", 244), ("AAPL", "W", 52), ("B_1", "D", 365)],
)
def test_bars_a_year(symbol, spacing, expected):
    frame = bars([10] * 400, symbol).assign(date=pd.date_range("2015-01-01", periods=400, freq=spacing))
    assert panel_of(frame).bars_a_year == expected


def test_a_copied_open_outside_the_days_range_is_not_traded():
    frame = bars([10, 10.2, 10.9], open=[10, 10.1, 10.2], low=[10, 10.1, 10.7], high=[10, 10.2, 11])
    assert panel_of(frame).fill_price[:, 0].tolist() == [10, 10.1, 10.9]
