import os
import sys
import time
import tomllib
from dataclasses import replace
from datetime import UTC, datetime

import filelock
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from fake_vendors import PRICES, Fakes, Listing, redirect
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tidecast.cli import app
from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.settings import Data
from tidecast.feeds.vendors import line, store, stored, update
from tidecast.feeds.vendors.timetable import due_at
from tidecast.feeds.vendors.wanted import VENDORS, wanted_by
from tidecast.market import calendar
from tidecast.workflows.config_file import load_config
from tidecast.workflows.init import TEMPLATES
from tidecast.workflows.papers import svm_lstm
from tidecast.workflows.sentiment_returns import learn_returns

pytest.importorskip("baostock")
pytest.importorskip("akshare")
yfinance = pytest.importorskip("yfinance")

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # akshare's

A, B, C = "600000.SH", "600036.SH", "600050.SH"
CODES = {"baostock": "sh.{}", "akshare": "1.{}", "yfinance": "{}.SS"}
SEND = line.Line.send
every_vendor = pytest.mark.parametrize("source", VENDORS)


def at(moment, zone="Asia/Shanghai"):
    return pd.Timestamp(moment, tz=zone).to_pydatetime()


NOW = at("2024-06-28 20:00")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    fakes = Fakes()
    with pytest.MonkeyPatch.context() as patch:
        environment = fakes.environment(tmp_path_factory.mktemp("site"))
        patch.setattr(sys, "path", [*environment.pop("PYTHONPATH").split(os.pathsep), *sys.path])
        for name, value in environment.items():
            patch.setenv(name, value)
        redirect(patch.setattr)
        yield fakes
    fakes.close()


@pytest.fixture(autouse=True)
def fakes(servers, tmp_path, monkeypatch):
    """The libraries run in this process, to save starting one, unless a test puts `SEND` back."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(line.Line, "send", lambda _, function, arguments: line.outcome(function, arguments))
    monkeypatch.setattr(line, "BACKOFF", 0)
    for name, vendor in VENDORS.items():
        monkeypatch.setitem(VENDORS, name, replace(vendor, pause=0))
    yfinance.data.YfData.cache_get.cache_clear()
    servers.reset()
    return servers


def listing(first="2024-04-01", last="2024-06-28", market="cn", plans=(), price=20.0, **facts):
    """The price stands still, but for the drop on each ex-date."""
    sessions = calendar.sessions(market) if market else pd.bdate_range(first, last)
    closes = pd.Series(price, pd.DatetimeIndex(sessions).as_unit("s")).loc[first:last]
    for day, cash, bonus, transfer, split in plans:
        price = round((price - cash) / (1 + bonus + transfer) / (split or 1), 2)
        closes.loc[day:] = price
    days = pd.DataFrame({"open": closes, "high": closes + 0.25, "low": closes - 0.25, "close": closes})
    return Listing(days.assign(volume=1e6, pre_close=closes, is_st=0), list(plans), **facts)


def offer(fakes, source, symbol=A, **keywords):
    fakes.listings[CODES[source].format(symbol[:6])] = offered = listing(**keywords)
    return offered


def wish(source, *symbols, **changes):
    return Data(**{"source": source, "symbols": symbols or [A], "start": "2024-04-01", "store": "store"} | changes)


def panel_of(data, now=NOW, frequency="1d"):
    data, notes = stored(data, now, frequency)
    return load_bars(data), " ".join(notes)


def minute_bars(days, minutes, halves=(("09:30", "11:30"), ("13:00", "15:00"))):
    length, parts = pd.Timedelta(minutes=minutes), []
    for first, last in halves:
        starts = pd.timedelta_range(f"{first}:00", f"{last}:00", freq=length)
        starts = starts[starts < pd.Timedelta(f"{last}:00")]
        parts.append(pd.DataFrame({"start": starts, "end": np.minimum(starts + length, pd.Timedelta(f"{last}:00"))}))
    rows = days[[*PRICES, "volume"]].reset_index(names="day").merge(pd.concat(parts), how="cross")
    return rows.assign(start=rows["day"] + rows["start"]).set_index(rows["day"] + rows["end"])


@every_vendor
def test_raw_prices_come_with_their_actions(fakes, source):
    plan = ("2024-05-20", 0.4, 0, 0, 1.4) if source == "yfinance" else ("2024-05-20", 0.4, 0.1, 0.3, 0)
    offer(fakes, source, plans=[plan])
    panel, _ = panel_of(wish(source))
    assert panel.close[[0, -1], 0].tolist() == [20, 14]
    assert panel.high[0, 0] == 20.25
    assert (panel.volume == 1e6).all()
    assert np.allclose(panel.adjusted_close, 20)
    (action,) = panel.declared
    assert (str(panel.days[action["bar"]]), action["cash"], action["shares"]) == ("2024-05-20", 0.4, pytest.approx(1.4))


@every_vendor
def test_an_update_asks_only_for_the_tail_and_equals_a_fresh_download(fakes, source):
    split = 2 if source == "yfinance" else 0
    offer(fakes, source, plans=[("2024-05-15", 0.5, 0, 0, 0), ("2024-06-17", 0.3, 0, 1 - split / 2, split)])
    fakes.until = "2024-06-14"  # twenty bars from the first ex-date, and one before the second
    update(wish(source), at("2024-06-14 20:00"))
    fakes.until, fakes.asked = "2100", []
    later = update(wish(source), NOW)
    assert [pd.Timestamp(first).month for _, first, _ in fakes.asked] == [5]
    assert not later.late
    assert not later.revised
    fresh = update(wish(source, store="other"), NOW)
    pd.testing.assert_frame_equal(later.data.bars, fresh.data.bars)
    pd.testing.assert_frame_equal(later.data.actions, fresh.data.actions)
    assert later.data.actions["cash"].tolist() == [0.5, 0.3]

    fakes.asked = []
    update(wish(source), at("2024-06-30 12:00"))
    assert not fakes.asked


def test_an_earlier_start_is_filled_in(fakes):
    source = "baostock"
    offer(fakes, source)
    update(wish(source, start="2024-06-03"), NOW)
    assert len(panel_of(wish(source, end="2024-04-30"))[0].days) == 20
    assert len(panel_of(wish(source, offline=True))[0].days) == 59


def test_a_revision_is_followed_back_and_reported(fakes):
    source = "yfinance"
    days = offer(fakes, source).days
    update(wish(source), NOW)
    days[[*PRICES, "pre_close"]] += 1
    result = update(wish(source), NOW, check="recent")
    assert result.revised == {A: pd.Timestamp("2024-04-01")}
    panel, notes = panel_of(wish(source, offline=True))
    assert (panel.close == 21).all()
    assert "600000.SH (59 from 2024-04-01, noticed on 2024-06-28)" in notes

    days.loc["2024-04-10", "high"] = 22
    assert not update(wish(source), NOW, check="recent").revised
    assert update(wish(source), NOW, check="whole").revised == {A: pd.Timestamp("2024-04-10")}


@pytest.mark.parametrize("source", ["akshare", "yfinance"])
def test_a_bar_still_forming_is_not_stored(fakes, source):
    days = offer(fakes, source).days
    for clock, late in (("14:00", False), ("15:01", True)):
        result = update(wish(source), at(f"2024-06-28 {clock}"), check="recent")
        assert (result.data.bars["date"].max().day, bool(result.late)) == (27, late)
    assert len(panel_of(wish(source, offline=True))[0].days) == 58
    days.loc["2024-06-28", "close"] = 20.2
    result = update(wish(source), NOW)
    assert (result.data.bars["close"].iloc[-1], result.revised) == (20.2, {})


def test_no_bar_is_given_from_after_now(fakes):
    offer(fakes, "baostock")
    update(wish("baostock"), NOW)
    assert str(panel_of(wish("baostock"), at("2024-06-20 14:59"))[0].days[-1]) == "2024-06-19"


@pytest.mark.parametrize("source", ["baostock", "akshare"])
def test_a_missing_tail_is_late_and_no_suspension(fakes, source):
    offer(fakes, source)
    offer(fakes, source, B, last="2024-06-26")
    result = update(wish(source, A, B), NOW)
    panel = load_bars(result.data)
    assert result.late == {B: pd.Timestamp("2024-06-26")}
    assert "Data late" in result.notes[0]
    assert panel.traded.all()
    assert str(panel.days[-1]) == "2024-06-26"
    offer(fakes, source, B)
    assert len(panel_of(wish(source, A, B))[0].days) == 59


def test_one_stock_may_stop_trading_but_not_most_on_one_day(fakes):
    offer(fakes, "akshare")
    offer(fakes, "akshare", B, last="2024-05-31")
    offer(fakes, "akshare", C, last="2024-05-31")
    result = update(wish("akshare", A, B), NOW)
    assert (list(result.stopped), result.late, result.data.bars["date"].max().day) == ([B], {}, 28)
    assert list(update(wish("akshare", A, B, C), NOW).late) == [B, C]
    a_week_on = update(wish("akshare", A, B, offline=True), at("2024-07-05 20:00"))
    assert a_week_on.late == dict.fromkeys([A, B], pd.Timestamp("2024-06-28"))


def test_a_symbol_that_was_not_updated_is_late_however_old(fakes):
    offer(fakes, "akshare", B, last="2024-04-30")
    update(wish("akshare", B), at("2024-04-30 20:00"))
    offer(fakes, "akshare")
    update(wish("akshare"), NOW)
    assert list(update(wish("akshare", A, B, offline=True), NOW).late) == [B]


def test_baostock_tells_suspensions_st_and_listings(fakes):
    days = offer(fakes, "baostock").days
    days.loc["2024-06-20":, ["volume", "is_st"]] = np.nan, 1
    offer(fakes, "baostock", B, last="2024-05-30", delisted="2024-05-31")
    offer(fakes, "baostock", C, listed="2024-08-01")
    panel, notes = panel_of(wish("baostock", A, B, C))
    assert (panel.traded[:, 0].sum(), panel.is_st[:, 0].sum()) == (52, 7)
    assert (panel.instruments[0].name, str(panel.instruments[1].delisted)) == ("浦发银行", "2024-05-31")
    assert notes == "Left out, with no bars in the span: 600050.SH."


def test_bars_that_stop_before_a_delisting_hold_up_nothing_and_are_asked_for_again(fakes):
    offer(fakes, "baostock")
    offer(fakes, "baostock", B, last="2024-05-20", delisted="2024-05-31")
    result = update(wish("baostock", A, B), NOW)
    assert (list(result.stopped), result.late) == ([B], {})
    offer(fakes, "baostock", B, last="2024-05-30", delisted="2024-05-31")
    assert not update(wish("baostock", A, B), NOW).stopped


def test_pages_that_are_cut_short_leave_no_hole(fakes):
    days = offer(fakes, "baostock", first="2008-01-02").days
    fakes.faults = [lambda rows: rows[:700], "10002007", lambda rows: rows[:-1]]
    panel, notes = panel_of(wish("baostock", start="2008-01-01"))
    assert (panel.traded.sum(), notes) == (len(days), "")
    assert max(len(days.loc[first:last]) for _, first, last in fakes.asked) < 2000


@pytest.mark.parametrize("empty_page", [0, 1])
def test_an_empty_page_is_never_passed_over(fakes, empty_page):
    days = offer(fakes, "baostock", first="2008-01-02").days
    fakes.faults = [None] * empty_page + [lambda rows: rows[:0]]
    if empty_page:
        assert update(wish("baostock", start="2008-01-01"), NOW).late[A].year == 2015
    else:
        with pytest.raises(TidecastError, match="lacks the bars from 2008-01-02"):
            update(wish("baostock", start="2008-01-01"), NOW)
    assert panel_of(wish("baostock", start="2008-01-01"))[0].traded.sum() == len(days)


@pytest.mark.parametrize("source", ["akshare", "yfinance"])
def test_a_short_reply_drops_nothing_and_leaves_no_hole(fakes, source):
    offer(fakes, source, last="2024-06-14")
    update(wish(source), at("2024-06-14 20:00"))
    offer(fakes, source)
    for fault in (lambda rows: rows[:3], lambda rows: rows[-3:], lambda rows: rows[:0]):
        fakes.faults = [fault]
        assert update(wish(source), NOW).late == {A: pd.Timestamp("2024-06-14")}
    assert panel_of(wish(source))[0].traded.sum() == 59


@pytest.mark.parametrize(
    ("source", "fault"),
    [("baostock", "10005001"), ("akshare", "hang up"), ("yfinance", "error"), ("yfinance", "apology")],
)
def test_a_store_serves_while_the_vendor_is_down(fakes, source, fault):
    offer(fakes, source)
    fakes.faults = [fault] * 2
    update(wish(source), NOW)
    fakes.faults, july = [fault] * 99, at("2024-07-10 20:00")
    assert len(panel_of(wish(source, end="2024-06-28"), july)[0].days) == 59
    assert len(fakes.faults) == 99
    panel, notes = panel_of(wish(source), july)
    assert len(panel.days) == 59
    assert f"{source} failed" in notes
    with pytest.raises(TidecastError, match=r"only up to 2024-06-28, short of data\.end"):
        stored(wish(source, end="2024-07-05"), july)
    with pytest.raises(TidecastError, match=f"from 2024-01-01 on. {source} failed"):
        stored(wish(source, start="2024-01-01"), july)


@pytest.mark.parametrize(
    ("source", "fault", "requests"),
    [("baostock", "10001011", 1), ("yfinance", "rate limit", 2), ("akshare", "hang up", 6)],
)
def test_a_vendor_that_refuses_is_left_alone(fakes, source, fault, requests):
    for symbol in (A, B, C):
        offer(fakes, source, symbol)
    fakes.faults = [fault] * 99
    with pytest.raises(TidecastError, match=f"{source} failed"):
        update(wish(source, A, B, C), NOW)
    assert len(fakes.asked) == requests  # yfinance itself tries a second kind of cookie


def test_requests_are_paced_and_counted(fakes, monkeypatch):
    monkeypatch.setitem(VENDORS, "baostock", replace(VENDORS["baostock"], pause=0.1, requests_a_day=3))
    offer(fakes, "baostock")
    offer(fakes, "baostock", B)
    began = time.monotonic()
    update(wish("baostock"), NOW)
    with pytest.raises(TidecastError, match="today's 3 requests are spent"):
        update(wish("baostock", B, store="other"), NOW)
    assert sum(call.startswith("query") for call in fakes.calls) == 3
    assert time.monotonic() - began > 0.1


def test_one_program_downloads_at_a_time(fakes, monkeypatch, cold_cache):
    monkeypatch.setattr(line, "QUEUE", 0.05)
    with filelock.FileLock(cold_cache() / "baostock.lock"), pytest.raises(TidecastError, match="another program"):
        update(wish("baostock"), NOW)
    assert not fakes.calls


def test_a_program_that_waited_keeps_what_the_other_stored(fakes, monkeypatch):
    def let_the_other_go_first(_):
        monkeypatch.setattr(line.Line, "take_turn", lambda _: None)
        update(wish("baostock"), NOW)

    offer(fakes, "baostock")
    monkeypatch.setattr(line.Line, "take_turn", let_the_other_go_first)
    update(wish("baostock", start="2024-06-03"), NOW)
    assert len(panel_of(wish("baostock", offline=True))[0].days) == 59


def test_symbols_that_yahoo_has_dropped_do_not_stop_the_download(fakes):
    for symbol in (A, B, C):
        offer(fakes, "yfinance", symbol)
    update(wish("yfinance", A, B, C), at("2024-06-27 20:00"))
    del fakes.listings["600000.SS"], fakes.listings["600036.SS"]
    assert list(update(wish("yfinance", A, B, C), NOW).failed) == [A, B]


def test_an_empty_list_of_minute_bars_is_no_failure(fakes):
    offered = offer(fakes, "akshare")
    offered.minutes, data = minute_bars(offered.days.loc["2024-06-27":], 5), wish("akshare", start="2024-06-27")
    update(data, at("2024-06-27 20:00"), "5m")
    offered.minutes["volume"] = 0
    assert not update(data, NOW, "5m").failed


def test_baostock_is_stopped_when_it_spins_on_a_closed_connection(fakes, monkeypatch, capfd):
    monkeypatch.setattr(line.Line, "send", SEND)
    monkeypatch.setattr(line, "DEADLINE", 1)
    offer(fakes, "baostock")
    fakes.faults = ["hang up"]
    assert len(panel_of(wish("baostock"))[0].days) == 59
    assert (fakes.calls.count("login"), fakes.calls[-1]) == (2, "logout")
    assert capfd.readouterr() == ("", "")


def test_a_missing_extra_gives_the_command_and_a_full_store_needs_none(fakes, monkeypatch):
    source = "baostock"
    offer(fakes, source)
    update(wish(source), NOW)
    monkeypatch.setitem(sys.modules, source, None)
    assert len(panel_of(wish(source))[0].days) == 59
    with pytest.raises(TidecastError, match=rf'pip install "\.\[{source}\]"'):
        stored(wish(source, B), NOW)


@every_vendor
def test_an_unknown_symbol_is_named_and_the_others_are_kept(fakes, source):
    offer(fakes, source)
    with pytest.raises(TidecastError, match=f"lacks the bars of {B}, {C} "):
        update(wish(source, B, C, A), NOW)
    assert len(panel_of(wish(source, offline=True))[0].days) == 59


@pytest.mark.parametrize(
    ("data", "frequency", "message"),
    [
        (wish("baostock", "AAPL"), "1d", "Set data.source to yfinance"),
        (wish("baostock"), "1m", "Choose from: 1d, 5m"),
        (wish("akshare", "000001.SH"), "5m", "no minute bars of indices"),
        (wish("yfinance", "A/../B"), "1d", "no such symbols"),
        (wish("yfinance", "700"), "1d", "Write it in full"),
        (wish("yfinance", symbols=None), "1d", "Set data.symbols"),
        (wish("yfinance", end="2024-01-01"), "1d", "Set data.start to an earlier day"),
        (wish("yfinance", offline=True), "1d", "Run `tidecast data fetch`"),
    ],
)
def test_what_cannot_be_had_is_refused_without_asking(fakes, data, frequency, message):
    with pytest.raises(TidecastError, match=message):
        stored(data, NOW, frequency)
    assert not fakes.asked


@pytest.mark.parametrize(
    ("source", "symbol", "code", "market"),
    [
        ("baostock", "000001.SH", "sh.000001", "cn"),
        ("akshare", "000001.SH", "1.000001", "cn"),
        ("akshare", "510300.SH", "1.510300", "cn"),
        ("akshare", "920002.BJ", "0.920002", "cn"),
        ("yfinance", "000001.SH", "000001.SS", "cn"),
        ("yfinance", "SPX", "^GSPC", "us"),
        ("yfinance", "RUT", "^RUT", "us"),
        ("yfinance", "DJI", "^DJI", "us"),
        ("yfinance", "HSI", "^HSI", "hk"),
        ("yfinance", "N225", "^N225", None),
        ("yfinance", "0700.HK", "0700.HK", "hk"),
        ("yfinance", "BRK.B", "BRK-B", "us"),
    ],
)
def test_each_symbol_is_asked_for_by_the_vendors_code(fakes, source, symbol, code, market):
    fakes.listings[code] = offered = listing(market=market, price=38123.45)
    result = update(wish(source, symbol), at("2024-07-01 08:00"))
    panel = load_bars(result.data)
    assert (list(panel.symbols), result.late, len(panel.days)) == ([symbol], {}, len(offered.days))
    assert (panel.close == 38123.45).all()


def test_a_holiday_without_a_calendar_is_not_late(fakes):
    fakes.listings["^N225"] = listing(market=None, last="2024-05-02")
    assert not update(wish("yfinance", "N225", end="2024-05-06"), NOW).late


@pytest.mark.parametrize("source", ["baostock", "akshare"])
def test_a_dividend_table_with_holes_and_errors_is_usable(fakes, source):
    plans = [(day, 0.5, 0, 0, 0) for day in ("2024-04-15", "2024-05-15", "2024-06-14")]
    offered = offer(fakes, source, plans=plans)
    offered.plans = [plans[0], plans[0], ("2024-05-15", 5, 0, 0, 0), ("2024-06-24", 3, 0, 0, 0)]
    panel, notes = panel_of(wish(source))
    assert panel.declared["cash"].tolist() == [0.5]
    assert np.allclose(panel.adjusted_close, 20)
    assert "not booked as declared: 600000.SH (2, such as 2024-06-24)" in notes


def test_akshare_needs_no_ex_dates_in_the_days_change(fakes):
    days = offer(fakes, "akshare", plans=[("2024-05-20", 0.4, 0, 0.4, 0)]).days
    days.loc["2024-05-16":"2024-05-21", "volume"] = 0
    days["pre_close"] = days["close"].where(days["volume"] > 0).ffill().shift().bfill()
    panel, _ = panel_of(wish("akshare"))
    assert np.allclose(panel.adjusted_close, 20)
    assert str(panel.days[panel.declared["bar"][0]]) == "2024-05-22"


def test_yahoos_faults_are_set_aside(fakes):
    fakes.listings["AAPL"] = offered = listing(market="us", plans=[("2024-05-01", 0, 0, 0, 0.1)], unapplied_splits=True)
    offered.plans.append(("2024-06-03", 50, 0, 0, 0))  # in cents
    days = offered.days
    days.loc["2024-04-10", "high"], days.loc["2024-04-11", "open"], days.loc["2024-04-12"] = 19.8, 25, np.nan
    days.loc["2024-04-10", "low"] = 19.9
    days.loc[pd.Timestamp("2024-05-27")] = [200, 200, 200, 200, 0, 200, 0]
    offered.days = days.sort_index()
    panel, notes = panel_of(wish("yfinance", "AAPL", end="2024-06-27"))
    assert (panel.close[0, 0], panel.traded.sum(), len(panel.days)) == (20, 61, 62)
    assert np.allclose(panel.adjusted_close, 20)
    assert panel.declared["cash"].tolist() == [0]
    for note in ("blank: AAPL (2,", "declared: AAPL (1,", "suspensions: AAPL (1, such as 2024-04-12)"):
        assert note in notes


@settings(max_examples=4, phases=[Phase.generate])
@given(
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from([0, 0.25, 1.3, 1.5, 2, 7])), min_size=3, max_size=3),
    st.integers(20_000, 50_000),
    st.sampled_from(["2024-04-12", "2024-05-15", "2024-06-14"]),
)
def test_yahoos_raw_prices_come_back_whenever_they_were_fetched(fakes, tmp_path_factory, events, cents, first_fetch):
    days = ("2024-04-15", "2024-05-15", "2024-06-14")
    plans = [(day, cash / 100, 0, 0, split) for day, (cash, split) in zip(days, events, strict=True)]
    fakes.listings["AAPL"] = offered = listing(market="us", plans=plans, price=cents / 100)
    data = wish("yfinance", "AAPL", store=tmp_path_factory.mktemp("store"))
    for fakes.until in (first_fetch, "2024-06-28"):
        result = update(data, at(f"{fakes.until} 23:00", "America/New_York"))
    panel = load_bars(result.data)
    assert not result.revised
    assert panel.close[:, 0].tolist() == offered.days["close"].tolist()
    assert np.allclose(panel.declared["cash"], [cash / 100 for cash, split in events if cash or split])


def test_the_users_own_tables_are_kept(fakes):
    offer(fakes, "baostock", plans=[("2024-05-20", 0.4, 0, 0, 0)])
    data, _ = stored(wish("baostock", actions="mine.csv", instruments="lots.csv"), NOW)
    assert (data.actions, data.instruments) == ("mine.csv", "lots.csv")
    assert stored(data, NOW)[0] is data


@pytest.mark.parametrize(("source", "minutes"), [("baostock", 5), ("akshare", 5), ("yfinance", 1)])
def test_minute_bars_are_stamped_at_their_end_and_carry_the_ex_dates(fakes, source, minutes):
    offered = offer(fakes, source, plans=[("2024-06-20", 0.4, 0, 0, 2 if source == "yfinance" else 0)])
    offered.minutes = minute_bars(offered.days.loc["2024-06-03":], minutes)
    fakes.until = "2024-06-19"
    update(wish(source, start="2024-06-03"), at("2024-06-19 20:00"), f"{minutes}m")
    fakes.until = "2100"
    panel, notes = panel_of(wish(source, start="2024-06-03"), NOW, f"{minutes}m")
    assert (panel.dates == offered.minutes.index).all()
    assert panel.close[:, 0].tolist() == offered.minutes["close"].tolist()
    assert np.allclose(panel.adjusted_close, 20)
    assert panel.declared["cash"].tolist() == [0.4]
    assert "late" not in notes
    assert "revised" not in notes


def test_polling_during_an_ex_date(fakes):
    offered = offer(fakes, "akshare", plans=[("2024-06-28", 0.5, 0, 0, 0)])
    rows = minute_bars(offered.days.loc["2024-06-27":], 1, (("09:29", "11:30"), ("13:00", "15:00")))
    rows.loc["2024-06-27", "open"] = 0
    data, day = wish("akshare", start="2024-06-27"), "2024-06-28 "
    for forming, now, last, late in (
        ("09:33", "09:32:10", "09:32", False),
        ("09:34", "09:35:10", "09:33", True),
        ("11:30", "12:00:00", "11:30", False),
    ):
        offered.minutes, fakes.asked = rows.loc[: day + forming], []
        result = update(data, at(day + now), "1m")
        panel = load_bars(result.data)
        assert (panel.dates[-1], bool(result.late), result.revised) == (pd.Timestamp(day + last), late, {})
        assert np.allclose(panel.adjusted_close, 20)
    assert len(fakes.asked) == 1
    assert (str(panel.dates[0]), panel.open[0, 0], panel.volume[0, 0]) == ("2024-06-27T09:31:00", 20, 2e6)


def test_yahoos_last_hourly_bar_ends_at_the_close(fakes):
    fakes.listings["AAPL"] = offered = listing(market="us")
    offered.minutes = minute_bars(offered.days.loc["2024-06-27":], 60, [("09:30", "16:00")])
    result = update(wish("yfinance", "AAPL", start="2024-06-27"), at("2024-06-28 17:00", "America/New_York"), "60m")
    assert result.data.bars["date"].dt.strftime("%H:%M").tolist()[-2:] == ["15:30", "16:00"]
    assert not result.late


@pytest.mark.parametrize(
    ("now", "frequency", "due"),
    [
        ("2024-06-11 14:59", "1d", "2024-06-07"),  # after a holiday
        ("2024-06-11 15:00", "1d", "2024-06-11"),
        ("2024-06-11 09:34", "5m", "2024-06-07 15:00"),
        ("2024-06-11 09:42", "5m", "2024-06-11 09:38"),
        ("2024-06-11 13:04", "5m", "2024-06-11 11:30"),
        ("2024-06-15 10:00", "5m", "2024-06-14 15:00"),
    ],
)
def test_which_bar_is_due(now, frequency, due):
    assert due_at(at(now), "cn", frequency) == pd.Timestamp(due)


def test_a_failed_write_and_a_foreign_file_leave_the_store_as_it_was(fakes, tmp_path, monkeypatch):
    def disk_full(table, file):
        file.write(b"PAR1")
        raise OSError(28, "No space left on device")

    offer(fakes, "baostock")
    update(wish("baostock", end="2024-05-31"), NOW)
    (path,) = (tmp_path / "store" / "baostock").iterdir()
    before = path.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(pyarrow.parquet, "write_table", disk_full)
        with pytest.raises(TidecastError, match="No space left"):
            update(wish("baostock"), NOW)
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", 0)
        with pytest.raises(TidecastError, match="newer Tidecast"):
            update(wish("baostock"), NOW, check="whole")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
    path.write_bytes(before[:-100])
    with pytest.raises(TidecastError, match="damaged"):
        update(wish("baostock"), NOW)


def test_the_command_takes_symbols_or_a_config(fakes, tmp_path, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, ["data", "fetch", *line.split()])

    fakes.listings["000001.SZ"] = listing()
    with monkeypatch.context() as patch:
        patch.setattr(line.Line, "send", SEND)
        result = run("000001 --source yfinance --start 2024-04-01 --end 20240628 --store store")
    assert result.exit_code == 0, result.output
    assert result.output.splitlines()[1].split() == ["000001.SZ", "59", "2024-04-01", "2024-06-28"]
    config = '[data]\nsource = "yfinance"\nsymbols = ["000001.SZ"]\nstore = "store"\noffline = true\n'
    (tmp_path / "config.toml").write_text(config)
    result = run("")
    assert (result.exit_code, "Data late" in result.output) == (75, True)
    fakes.faults = ["rate limit"] * 2
    assert run("config.toml --end 2024-06-28").exit_code == 1
    assert "--source" in run("AAPL").output


@pytest.mark.parametrize("name", ["a-share", "us"])
def test_a_template_names_what_its_vendor_has(name):
    config, notes = load_config(TEMPLATES[name], ["data.store=store"])
    _, wanted = wanted_by(config.data, datetime.now(UTC), "1d")
    assert (list(wanted), notes) == (tomllib.loads(TEMPLATES[name].read_text())["data"]["symbols"], [])


@pytest.mark.parametrize(("source", "symbol"), [("baostock", "300274.SZ"), ("akshare", "600519.SH")])
def test_real_prices_and_dividends_survive_the_trip(fakes, real_data, source, symbol):
    path = real_data / "prices" / f"{symbol}.csv"
    days = pd.read_csv(path, index_col="date", parse_dates=True)
    plans = pd.read_csv(real_data / "prices" / "dividends" / f"{symbol}.csv").iloc[:, [0, 3, 4, 5]].assign(split=0)
    number, exchange = symbol.split(".")
    code = f"{exchange.lower() if source == 'baostock' else int(exchange == 'SH')}.{number}"
    fakes.listings[code] = Listing(days, plans.to_numpy().tolist())
    panel, _ = panel_of(wish(source, symbol, start="2000-01-01", end=days.index[-1].date()), at("2026-01-01"))
    expected = load_bars(Data(bars=path))
    assert np.allclose(panel.adjusted_close, expected.adjusted_close, rtol=1e-5)
    assert len(panel.declared) == len(plans)


def test_a_paper_downloads_its_prices_when_given_none(fakes, tmp_path, monkeypatch):
    monkeypatch.setattr(store.platformdirs, "user_data_dir", lambda _: tmp_path)
    for symbol in svm_lstm.STOCKS:
        days = offer(fakes, "yfinance", symbol, first="2020-08-31", last="2021-10-27").days
        days[PRICES] += np.random.default_rng(0).normal(0, 0.05, (len(days), 1)).cumsum(axis=0).round(2)
    result = CliRunner().invoke(app, ["reproduce", "svm-lstm", "--quick", "--epochs", "1"], catch_exceptions=False)
    assert "of 1 claims hold" in result.output
    assert {code for code, *_ in fakes.asked} == {"601988.SS", "600050.SS", "600000.SS"}


def test_news_commands_take_their_bars_from_a_vendor(fakes, tmp_path):
    days = offer(fakes, "baostock", first="2023-06-01").days
    days[PRICES] += np.random.default_rng(0).normal(0, 0.05, (len(days), 1)).cumsum(axis=0).round(2)
    days["pre_close"] = days["close"].shift()
    texts = [f"浦发银行{chr(0x4E00 + day)}公告" for day in range(len(days))]
    pd.DataFrame({"date": days.index, "text": texts}).to_csv("news.csv", index=False)
    (tmp_path / "config.toml").write_text(
        f'[data]\nsource = "baostock"\nsymbols = "{A}"\nstart = 2023-06-01\nend = 2024-06-28\nstore = "store"\n'
        '[news]\nfiles = "news.csv"\n'
    )
    fetched = CliRunner().invoke(app, ["news", "fetch"])
    assert (fetched.exit_code, (tmp_path / "news.sqlite").exists(), fakes.asked) == (0, True, [])
    assert learn_returns("config.toml", [], "linear").marks.texts > 100
