"""The checks on bars, as `tidecast data check` lists them and as a backtest meets them."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from helpers import B, bars, candles, panel_of, table
from test_feeds import read
from test_intraday import hourly
from typer.testing import CliRunner

from tidecast import TidecastError
from tidecast.cli import app
from tidecast.workflows.data_check import check_data

FLAWED = """symbol,date,open,high,low,close
AAA,2024-01-08,10,11,9,10
AAA,2024-01-09,10,9,11,10
AAA,2024-01-10,10,11,9,1o
AAA,2024-01-11,10,11,9,10
AAA,2024-01-11,10,11,9,10.5
AAA,2024-01-18,10,11,9,10
AAA,2024-01-19,5,5,5,5
AAA,2024-01-20,5,5,5,5
BBB,2024-01-08,-1,-1,-1,-1
BBB,2024-01-09,-0.5,-0.5,-0.5,-0.5
BBB,2024-02-30,1,1,1,1
"""


def check(*arguments):
    return CliRunner().invoke(app, ["data", "check", *map(str, arguments)])


def problems(tmp_path, frame, *overrides):
    frame.to_csv(tmp_path / "bars.csv", index=False)
    reports = check_data([str(tmp_path / "bars.csv")], overrides)
    return [(problem["line"], problem["kind"]) for report in reports for problem in report["problems"]]


def traded_at(raw, shown):
    """Bars that show other prices than were paid."""
    return candles(*shown).assign(amount=1e6 * raw)


RAW = np.round(20 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.02, 60))), 2)


def test_every_problem_is_listed_with_its_line_even_when_it_would_stop_a_backtest(tmp_path):
    (tmp_path / "bars.csv").write_text(FLAWED)
    result = check(tmp_path / "bars.csv", tmp_path / "absent.csv", "--json")
    first, second, absent = json.loads(result.stdout)
    assert result.exit_code == 1
    keys = ["symbol", "rows", "first_date", "last_date", "first_close", "last_close"]
    assert [first[key] for key in keys] == ["AAA", 6, "2024-01-08", "2024-01-20", 10, 5]
    assert [[(p["line"], p["kind"]) for p in report["problems"]] for report in (first, second, absent)] == [
        [
            (3, "impossible-bar"),
            (4, "bad-cell"),
            (6, "conflicting-duplicate"),
            (7, "gap"),
            (8, "jump"),
            (9, "closed-day"),
        ],
        [(10, "non-positive-price"), (11, "non-positive-price"), (12, "bad-date")],
        [(None, "unreadable")],
    ]
    assert "2024-01-18: 3." in first["problems"][3]["message"]  # the 15th was a holiday
    assert "error, line 11: close is -0.5" in check(tmp_path / "bars.csv").stdout
    with pytest.raises(TidecastError, match="lists all 6 problems"):
        panel_of(tmp_path / "bars.csv")


def test_warnings_alone_do_not_fail_and_settings_apply(tmp_path):
    (tmp_path / "AAPL.csv").write_text("date,close\n03/04/2024,10\n03/06/2024,11\n")
    assert check(tmp_path / "AAPL.csv").exit_code == 1
    result = check(tmp_path / "AAPL.csv", "--set", "data.date_order=mdy")
    assert (result.exit_code, "warning, line 3: bars missing" in result.stdout) == (0, True)
    assert "Did you mean date_order" in check(tmp_path / "AAPL.csv", "--set", "data.dateorder=mdy").stderr


def test_a_fault_outside_the_chosen_dates_stops_nothing():
    assert panel_of(bars([-1, 2, 3]), start="2024-01-09").close.tolist() == [[2], [3]]


@pytest.mark.parametrize(
    ("columns", "found"),
    [({}, [(8, "jump")]), ({"adj_factor": [1] * 6 + [1.3]}, []), ({"pre_close": [13] * 6 + [10]}, [])],
)
def test_a_move_past_the_limit_needs_an_ex_date(tmp_path, columns, found):
    assert problems(tmp_path, bars([13] * 6 + [10], **columns)) == found


def test_gaps_in_weekly_and_intraday_bars(tmp_path):
    weekly = bars([10] * 9).assign(date=pd.date_range("2024-03-01", periods=9, freq="7D"))
    assert problems(tmp_path, weekly.drop(index=[5, 6])) == [(7, "gap")]
    assert problems(tmp_path, hourly([10] * 16).drop(index=[5, 11])) == [(7, "gap"), (12, "gap")]
    with pytest.raises(TidecastError, match="bars of one length"):
        panel_of([weekly, bars([10] * 9, B)])


def test_volume_in_lots_is_told_by_the_amount(tmp_path):
    content = "日期,股票代码,开盘,收盘,最高,最低,成交量,成交额\n20240102,000001,10,10.5,11,9.8,1000,1030000\n"
    panel = read(tmp_path, content.encode("gbk"), "prices.csv")
    assert (panel.symbols, panel.close.item(), panel.volume.item()) == (["000001.SZ"], 10.5, 100_000)


@pytest.mark.parametrize(
    ("share", "times"), [(-0.05, "1.05"), (-0.2, r"1.2\d"), (-0.55, r"2.\d+"), (0.25, r"0.[78]\d")]
)
def test_prices_adjusted_by_subtraction_are_refused(share, times):
    # Each move is the same, on a price that is lower or higher by this share.
    with pytest.raises(TidecastError, match=rf"row 1: .* about {times} times the real ones.*ratio-adjusted"):
        panel_of(traded_at(RAW, RAW + share * RAW.mean()))


def test_only_the_bars_asked_for_need_true_returns():
    frame = traded_at(RAW, np.where(np.arange(60) < 40, RAW - 4, RAW))
    assert panel_of(frame, start=frame["date"][40].date()).close[0, 0] == RAW[40]


def test_no_real_stock_adjusted_by_ratio_is_refused(real_data):
    frame = pd.read_parquet(real_data / "universe" / "cn_liquid200_2010_2020.parquet").groupby("symbol").head(600)
    prices, factor = ["open", "high", "low", "close"], frame.pop("adj_factor")
    frame[prices] = frame[prices].mul(factor / 3, axis=0).round(2)
    assert len(panel_of(frame.drop(columns="pre_close")).adjusted) > 190


def test_adjusted_prices_earn_no_dividend_twice():
    factor = np.where(np.arange(60) < 30, 0.9, 1)
    frame = traded_at(RAW / factor, RAW)
    assert (panel_of(frame.assign(adj_factor=factor)).factor == 1).all()
    assert panel_of(frame.assign(adj_factor=factor), adjusted="raw").factor[-1] == pytest.approx(1 / 0.9)
    with pytest.raises(TidecastError, match="already adjusted"):
        panel_of(frame, actions=table("date cash", (frame["date"][30], 0.1)))


@pytest.mark.parametrize(("adjusted", "locked"), [("raw", False), ("forward", True)])
def test_a_rounded_adjusted_price_just_short_of_the_limit_is_at_it(adjusted, locked):
    assert (panel_of(candles(3.56, 3.91), adjusted=adjusted).limits[1][1, 0] <= 3.91) == locked


@pytest.mark.parametrize(
    ("frame", "saved", "settings", "kept"),
    [
        (bars([10] * 3), "2024-01-10 14:59", {}, 2),
        (bars([10] * 3), "2024-01-10 15:01", {}, 3),
        (bars([10] * 3), "2024-01-10 14:59", {"last_bar": "keep"}, 3),
        (bars([10] * 3), "2024-01-10 15:01", {"last_bar": "drop"}, 2),
        (bars([10] * 5).assign(date=pd.date_range("2024-03-04", periods=5, freq="7D")), "2024-04-02 20:00", {}, 4),
        (hourly([10] * 3), "2024-01-08 13:30", {}, 2),
    ],
)
def test_a_bar_saved_before_it_ended_is_left_out(tmp_path, frame, saved, settings, kept):
    frame.to_csv(tmp_path / "bars.csv")
    os.utime(tmp_path / "bars.csv", (pd.Timestamp(saved, tz="Asia/Shanghai").timestamp(),) * 2)
    panel = panel_of(tmp_path / "bars.csv", **settings)
    assert (len(panel.dates), any("left out" in note for note in panel.notes)) == (kept, kept < len(frame))


def test_a_last_bar_with_little_volume_is_pointed_out(tmp_path):
    frame = bars([10] * 22, start="2024-07-01", volume=[1e6] * 21 + [3e5])
    assert problems(tmp_path, frame) == [(23, "unfinished-bar")]
    assert "30% of the usual volume" in panel_of(frame).notes[0]
