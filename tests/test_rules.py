"""Each market's rules, the tables that say what a code cannot, and users' overrides."""

import pandas as pd
import pytest
from helpers import NAN, A, B, bars, both_loops, candles, panel_of, rows, table, trade

import tidecast
from tidecast import TidecastError, TopK
from tidecast.market.rules import LEVIES

HK = "0700.HK"


def fees_of(symbol, sold, shares, price, loop="weights", **settings):
    """Of buying the day before `sold` and selling on it."""
    frame = bars([price] * 3, symbol, pd.Timestamp(sold) - pd.offsets.BDay(2), volume=1e9)
    result = trade(frame, {symbol: [0.1000001, 0]}, loop, cash=10 * shares * price, **settings)
    assert result.fills["quantity"].tolist() == [shares] * 2
    return result.fills["fees"].tolist()


@both_loops
@pytest.mark.parametrize(
    ("board", "day", "fee"),
    [
        ("main", "2026-03-05", 47.23),
        ("etf", "2026-03-05", 5.23),
        ("main", "2022-03-03", 54 + 1.11 + 0.06 + 2.06 + 0.5 + 2),
    ],
)
def test_hong_kong_fees(loop, board, day, fee):
    data = {"instruments": table("symbol lot board", (HK, 100, board))}
    assert fees_of(HK, day, 100, 412.6, loop, data=data) == pytest.approx([fee, fee])


@both_loops
@pytest.mark.parametrize(
    ("day", "shares", "fee"),
    [("2025-06-02", 1000, 0.17), ("2026-11-02", 1000, 1.03), ("2027-01-06", 1000, 1.23), ("2025-06-02", 10**5, 8.30)],
)
def test_us_fees(loop, day, shares, fee):
    assert fees_of("KO", day, shares, 50, loop) == [0, fee]


@both_loops
@pytest.mark.parametrize(("day", "fee"), [("2023-08-25", 15.10), ("2023-08-28", 10.10)])
def test_stamp_duty_was_halved(loop, day, fee):
    assert fees_of(A, day, 1000, 10, loop, commission=0.00025, min_commission=5)[1] == fee


@both_loops
def test_a_hong_kong_lot_comes_from_the_instruments(loop):
    result = trade(
        bars([10, 10], HK), {HK: [0.257]}, loop, data={"instruments": table("code 每手股数", ("00700", 500))}
    )
    assert rows(result.orders, "quantity status reason") == [(257, "refused", "only whole lots trade")]


@both_loops
@pytest.mark.parametrize(
    ("symbol", "day", "close", "is_st", "highest", "lowest"),
    [
        (A, "2024-01-09", 5.35, 0, 5.89, 4.82),
        (A, "2026-07-03", 3.30, 1, 3.47, 3.14),
        (A, "2026-07-06", 3.30, 1, 3.63, 2.97),
        ("300274.SZ", "2020-08-21", 25.55, 0, 28.11, 23.00),
        ("300274.SZ", "2020-08-24", 25.55, 0, 30.66, 20.44),
        ("920002.BJ", "2024-01-09", 84.63, 0, 110.01, 59.25),
        ("510300.SH", "2024-01-09", 3.955, 0, 4.351, 3.560),
    ],
)
def test_nothing_fills_at_a_limit_and_all_does_a_tick_inside(loop, symbol, day, close, is_st, highest, lowest):
    tick = 0.001 if symbol.startswith("5") else 0.01

    def fills(price, weight):
        frame = bars([close, close, price], symbol, pd.Timestamp(day) - pd.offsets.BDay(2), is_st=is_st)
        return len(trade(frame, {symbol: [0.2, weight]}, loop, cash=1e5).fills) - 1

    assert [fills(highest, 0.8), fills(highest - tick, 0.8), fills(lowest, 0), fills(lowest + tick, 0)] == [0, 1, 0, 1]


@both_loops
@pytest.mark.parametrize(
    ("symbol", "listed", "free"),
    [("688001.SH", "2024-02-05", 4), (A, "2024-02-05", 4), (A, "2022-02-07", 0), ("920002.BJ", "2024-02-05", 0)],
)
def test_a_new_listing_has_no_limit_at_first(loop, symbol, listed, free):
    # 2024-02-09 to 02-18 were holidays.
    days = pd.bdate_range(listed, periods=20).drop(pd.bdate_range("2024-02-09", "2024-02-18"), errors="ignore")[:7]
    frame = bars([round(10 * 1.4**i, 2) for i in range(7)], symbol).assign(date=days)
    data = {"instruments": table("symbol list_date", (symbol, listed))}
    result = trade(frame, {symbol: [0.1 * i for i in range(1, 7)]}, loop, cash=1e6, data=data)
    assert result.fills["date"].tolist() == days[1 : 1 + free].tolist()


def test_trade_past_a_limit_shows_that_none_held():
    assert trade(candles(10, (13, 15, 12, 14)), {A: [0.5]}).fills["price"].tolist() == [13]


def test_a_fund_that_moves_more_than_a_tenth_is_asked_for_its_limit():
    frame = bars([1, 1.15, 1.38], "588000.SH")
    with pytest.raises(TidecastError, match=r"588000\.SH moves 15% on 2024-01-09.*symbol and limit"):
        trade(frame, {"588000.SH": [0.2]})
    result = trade(frame, {"588000.SH": [0.2, 0.6]}, data={"instruments": table("symbol limit", ("588000", "20%"))})
    assert result.orders["reason"].tolist() == ["", "at the upper price limit"]


@pytest.mark.parametrize(("t0", "day"), [("yes", 9), (NAN, 10)])
def test_a_t0_fund_can_be_sold_the_same_day(t0, day):
    frame, strategy = (
        candles(1.01, (1, 1, 0.93, 0.94), 0.94, symbol="513100.SH"),
        {"name": "weights", "stop_loss": 0.05},
    )
    result = trade(frame, {"513100.SH": [0.5]}, strategy, data={"instruments": table("symbol T+0", ("513100", t0))})
    assert result.fills["date"].iloc[1].day == day
    assert ("t0 = 1" in " ".join(result.summary["notes"])) == (day == 10)


@pytest.mark.parametrize(
    ("instruments", "message"),
    [
        (table("symbol lot", (A, 0.5)), "row 1: lot must be a whole number"),
        (table("symbol limit", (A, 20)), "row 1: limit is a fraction"),
        (table("symbol board", (A, "nasdaq")), "row 1: board is 'nasdaq'"),
        (table("symbol lot", (A, 100), ("sh600000", 200)), "row 2: 600000.SH is already in"),
        (table("symbol listed", (A, "soon")), "row 1: the listed date is 'soon'"),
        (table("symbol listed", (A, "2024-01-09")), "row 1: 600000.SH trades before its listing"),
        (table("symbol delisted", (A, "2024-01-08")), "row 2: 600000.SH trades after its delisting"),
    ],
)
def test_bad_instruments_name_the_row(instruments, message):
    with pytest.raises(TidecastError, match=message):
        panel_of(bars([10, 10]), instruments=instruments)


def test_a_name_shows_in_the_report_as_text(tmp_path):
    (tmp_path / "names.csv").write_text(
        "Stocks\n代码;名称;退市日期\n600000;<b>浦发</b>;2999-12-31\n\nSource: us\n", "gbk"
    )
    result = trade(bars([10, 10]), {A: [0.5]}, data={"instruments": tmp_path / "names.csv"})
    assert "600000.SH &lt;b&gt;浦发" in result.report()


SPANS = table("symbol start end", (A, "2024-01-08", "2024-01-10"), (B, "2024-01-11", None))
LISTS = table("trade_date con_code", ("20240101", A), ("20240111", B))


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("members", [SPANS, LISTS])
@pytest.mark.parametrize("last_scores", [[1, 1], [NAN, NAN]])
def test_only_members_are_bought_and_a_former_one_is_sold(always, members, last_scores):
    frame = pd.concat([bars([10] * 6, A), bars([20] * 6, B)])
    scores = {A: [NAN, 1, 1, *last_scores], B: [9] * 5}
    result = trade(
        frame, scores, TopK(k=1), "plain", data={"members": members}, sections={"backtrader": {"always": always}}
    )
    trades = [(date.day, *rest) for date, *rest in rows(result.fills, "date symbol side")]
    assert trades == [(10, A, "buy"), (12, A, "sell"), (12, B, "buy")]


@both_loops
def test_a_former_member_can_be_sold_but_not_bought(loop):
    result = trade(bars([10] * 6), {A: [0.2, NAN, NAN, 0.5, 0]}, loop, data={"members": SPANS})
    assert rows(result.orders, "side reason") == [("buy", ""), ("buy", "not in the index"), ("sell", "")]
    assert "Members without bars: 1, such as 600001.SH" in " ".join(result.summary["notes"])


def test_the_benchmark_holds_the_members():
    frame = pd.concat([bars([10, 11, 11, 11, 5], A), bars([1, 5, 10, 10, 12], B)])
    result = trade(frame, {A: [0]}, market="plain", data={"members": SPANS})
    assert result.summary["benchmark"]["total_return"] == pytest.approx(1.1 * 1.2 - 1)


@pytest.mark.parametrize(
    ("rules", "fees"),
    [
        ({"stamp_duty": 0.002}, [0.1, 20.1]),
        ({"stamp_duty": 0, "transfer_fee": 0}, [0, 0]),
        ({"transfer_fee": {"2024-01-10": 0.0001}}, [0.1, 6]),
        ({"transfer_fee": {"star": 0.5, "main": {"2024-01-10": 0}}}, [0.1, 5]),
        ({"transfer_fee": {"all": 0.5, "sh600000": 0.0002}}, [2, 7]),
    ],
)
def test_a_levy_can_be_overridden(rules, fees):
    assert fees_of(A, "2024-01-10", 1000, 10, sections={"rules": rules}) == fees


def test_overrides_reach_the_exchange_and_survive_a_rerun(tmp_path):
    rules = {"lot": 1, "limit": {"main": {"2024-01-09": 0}}, "dividend_tax": [0.2, 0.1, 0]}
    result = trade(bars([10, 11]), {A: [0.257]}, sections={"rules": rules})
    again = tidecast.backtest(result.save(tmp_path / "run") / "config.toml")
    assert rows(result.fills, "quantity price") == rows(again.fills, "quantity price") == [(257, 11)]
    assert "overridden: lot, limit" in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"stampduty": 0}, "Did you mean stamp_duty"),
        ({"limit": 10}, "less than 1"),
        ({"limit": {"2024-13-01": 0.1}}, "month must be"),
        ({"limit": {"chinxt": 0.1}}, "Did you mean chinext"),
        ({"sec_fee": 0}, "pays no such levy"),
    ],
)
def test_an_override_that_would_do_nothing_is_refused(rules, message):
    with pytest.raises(TidecastError, match=message):
        trade(bars([10, 10]), {A: [1]}, sections={"rules": rules})


def test_every_levy_has_a_setting():
    assert set(LEVIES) <= set(tidecast.Rules.model_fields)


def test_the_calendar_has_suspended_sessions_but_no_holidays():
    frame = bars([10] * 4).assign(date=pd.to_datetime(["2024-02-06", "2024-02-07", "2024-02-20", "2024-02-21"]))
    assert [day.day for day in panel_of(frame).dates.tolist()] == [6, 7, 8, 19, 20, 21]
    assert "closed: 1, such as 2024-01-15" in panel_of(bars([10] * 7, "KO")).notes[0]


@pytest.mark.parametrize(("amount", "shares"), [(1_030_000, 100_000), (1030, 100_000), (10_300, 1000)])
def test_the_amount_tells_whether_volume_is_in_lots(amount, shares):
    assert panel_of(bars([10.5], volume=1000, amount=amount)).volume[0, 0] == shares
    assert panel_of(bars([10.5], volume=1000, amount=amount), volume_unit=10).volume[0, 0] == 10_000


def test_a_log_of_changes_is_not_taken_for_lists_of_members():
    with pytest.raises(TidecastError, match="row 1: this is a log of changes"):
        panel_of(bars([10, 10]), members=table("date symbol action", ("2024-01-08", A, "remove")))


def test_a_listed_fund_pays_no_stock_taxes():
    assert fees_of("161725.SZ", "2024-01-10", 1000, 10) == [0, 0]


def test_a_fill_on_what_looks_like_an_st_lock_is_noted():
    assert "is_st column" in " ".join(trade(candles(10, 10.5), {A: [0.5]}).summary["notes"])
