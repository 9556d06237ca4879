import numpy as np
import pandas as pd
import pytest
from helpers import NAN, A, B, bars, panel_of, scores_for, trade
from hypothesis import given, settings
from hypothesis import strategies as st

from tidecast import TidecastError, simulate
from tidecast.feeds import layout
from tidecast.feeds.scores import load_scores

CLEAN = "date,open,close,volume\n2024-01-12,1000.5,1010.25,12000\n2024-01-15,1011,1020,13000\n"


def read(tmp_path, content, name="600519.SH.csv", **data):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return panel_of(tmp_path / name, **data)


def dated(first, second):
    return CLEAN.replace("2024-01-12", first).replace("2024-01-15", second)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("date", ""),
        "Daily prices, 2024\n\n" + CLEAN.replace("\n", "\n,,,\n\n") + "Source: the exchange\n",
        CLEAN + CLEAN,
        CLEAN.replace("12000", "12.00K").replace("13000", "1.3万"),
        CLEAN + "2024-01-16,null,null,null\n",
        'Date,Close/Last,Volume,Open\n01/15/2024,"$1,020","13,000","$1,011"\n01/12/2024,"$1,010.25",12000,$1000.5\n',
        "Date;Open;Close;Volume\n12.01.2024;1.000,5;1.010,25;12.000\n15.01.2024;1.011;1.020;13.000\n",
        CLEAN.replace("date,open,close,volume", "日期,开盘,收盘,成交量").encode("gbk"),
        dated("20240112", "20240115"),
        dated("2024/1/12", "2024/1/15"),
        dated("2024年1月12日", "2024年1月15日"),
        dated("12-Jan-24", "15-Jan-24"),
        dated('"Jan 12, 2024"', '"Jan 15, 2024"'),
        dated("45303", "45306"),
        dated("2024-01-12 00:00:00+08:00", "2024-01-15T00:00:00+08:00"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    panel = read(tmp_path, content)
    assert panel.symbols == ["600519.SH"]
    assert panel.dates.astype(str).tolist() == ["2024-01-12", "2024-01-15"]
    assert np.hstack([panel.open, panel.close, panel.volume]).tolist() == [
        [1000.5, 1010.25, 12000],
        [1011, 1020, 13000],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1020", "10z0"), "line 3: close is '10z0'"),
        ("Title\n\n" + CLEAN.replace("1020", "-0.5"), "line 5: close is -0.5.*ratio-adjusted"),
        (CLEAN.replace("1020", ""), "line 3: the close is missing"),
        (CLEAN.replace("1020", "inf"), "line 3: close is infinite"),
        (CLEAN.replace("1020", "1,020"), "line 3: more cells"),
        (CLEAN + "2024-01-12,1,2,3\n", "line 4: 600519.SH on 2024-01-12 is already in .*line 2"),
        (dated("03/04/2024", "03/05/2024"), "line 2: 03/04/2024 could be day first or month first"),
        (dated("2024-01-12", "2024-02-30"), "line 3: the date is '2024-02-30'"),
        (dated("2024-01", "2024-02"), "line 2: the date is '2024-01'"),
        (dated("2024-01-12", ""), "line 3: the date is ''"),
        (dated("2024-01-12 10:00", "2024-01-12 25:00"), "line 3: the time is '25:00'"),
        (dated("2024-01-12 01:35", "2024-01-12 01:40"), "line 2: the exchange is closed at .*Asia/Shanghai"),
        (dated("2024-01-11 16:00:00+00:00", "2024-01-15"), "line 2: .*next day in Asia"),
        ("date,high,low,close\n2024-01-12,11,10,8\n", "line 2: the close is outside the day's range"),
        ("date,open,high,low,close\n2024-01-12,1,11,10,10\n", "line 2: the open is outside the day's range"),
        ("date;close\n2024-01-12;1,500\n", "line 2: the comma in 1,500 is ambiguous"),
        ("date,high,low,close\n2024-01-12,9,11,10\n", "line 2: the high is below the low"),
        ("date,symbol,close\n2024-01-12,=1+1,10\n", "line 2: '=1.1' cannot be a symbol"),
        ("date,symbol,close\n2024-01-12,<b>x</b>,10\n", "line 2: .* cannot be a symbol"),
        ("date,symbol,close\n2024-01-12,,10\n", "line 2: the symbol is missing"),
        (CLEAN.replace("close", "finish"), "line 1: no close column"),
        (CLEAN.replace("open", "Close"), "line 1: two columns could be close"),
        ("", "has no header"),
        ("date,close\n", "no bars"),
        (b"PK\x03\x04\x00\x00\xff\xfe\x00", "not a text file"),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(TidecastError, match=message):
        read(tmp_path, content)


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('0189,;.-/" \n\teN年', max_size=3)), max_size=4))
def test_a_mangled_file_is_read_or_refused_but_never_crashes(tmp_path, edits):
    content = CLEAN
    for place, text in edits:
        content = content[:place] + text + content[place + 1 :]
    try:
        panel = read(tmp_path, content)
    except TidecastError:
        return
    assert (panel.close[panel.traded] > 0).all()


def test_every_kind_of_source_gives_the_same_panel(tmp_path):
    frames = {symbol: bars([10, 11, 12 + i], symbol) for i, symbol in enumerate([B, A])}
    folder = tmp_path / "prices [new]"
    folder.mkdir()
    for symbol, frame in frames.items():
        frame.drop(columns="symbol").to_csv(folder / f"daily_{symbol[:6]}.csv", index=False)
    long = pd.concat(frames.values())
    long.to_parquet(tmp_path / "long.parquet")
    indexed = {
        symbol: frame.drop(columns="symbol").set_index("date").rename_axis(None) for symbol, frame in frames.items()
    }
    sources = [folder, folder / "*.csv", list(folder.iterdir()), tmp_path / "long.parquet", indexed]
    for source in [*sources, long.set_index(["symbol", "date"])]:
        panel = panel_of(source)
        assert (panel.symbols, panel.close.tolist()) == ([A, B], [[10, 10], [11, 11], [13, 12]])


def test_the_mask_covers_unlisted_and_suspended_days():
    a = bars([10] * 6, A, volume=[1, 0, 1, 1, 1, 1], suspended=[0, 0, 1, 0, 0, 0]).drop(index=3)
    panel = panel_of(pd.concat([a, bars([5, 5], B, "2024-01-11")]))
    assert panel.traded.T.tolist() == [[1, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]]
    assert panel.listed.T.tolist() == [[1] * 6, [0, 0, 0, 1, 1, 0]]


def test_an_index_trades_without_volume():
    assert panel_of(bars([10, 11], "N225", volume=0)).traded.all()


@pytest.mark.parametrize(
    "column", [{"pre_close": [20, 20, 10]}, {"adj_factor": [7, 7, 14]}, {"adj_close": [10, 10.0001, 11.0001]}]
)
def test_ex_dates_from_any_column(column):
    panel = panel_of(bars([20, 20, 11], **column))
    assert panel.factor[:2, 0].tolist() == [1, 1]
    assert panel.factor[2, 0] == pytest.approx(2, abs=1e-4)
    assert panel.reference[2, 0] == 10


def test_start_end_and_symbols_narrow_the_bars():
    frame = pd.concat([bars([1, 2, 3, 4], A), bars([5, 6, 7, 8], B)])
    assert panel_of(frame, start=20240109, end="2024-01-10", symbols=[600001]).close.tolist() == [[6], [7]]
    with pytest.raises(TidecastError, match=r"no 600002\.SH"):
        panel_of(frame, symbols=["600002"])


def test_too_large_a_panel_is_refused(monkeypatch):
    monkeypatch.setattr(layout, "MAX_CELLS", 2)
    with pytest.raises(TidecastError, match="1 symbols x 3 bars is over the limit"):
        panel_of(bars([1, 2, 3]))


def test_scores_are_never_traded_before_their_date():
    panel = panel_of(bars([10] * 7))  # Monday the 8th to Tuesday the 16th
    dates = ["2024-01-05", "2024-01-08", "2024-01-13", "2024-01-15", "2024-01-17"]
    scores = pd.DataFrame({"date": dates, "symbol": ["sh600000"] * 3 + [B, A], "score": [1, 2, 3, 4, 5]})
    grid, notes = load_scores(scores, panel)
    assert grid[:, 0] == pytest.approx([2, NAN, NAN, NAN, 3, NAN, NAN], nan_ok=True)
    assert len(notes) == 2


def test_scores_for_other_symbols_are_an_error():
    with pytest.raises(TidecastError, match="no score for the bars' symbols"):
        load_scores(scores_for(bars([10]), {B: [1]}), panel_of(bars([10])))


def test_the_simulated_market_is_seeded_and_keeps_the_rules():
    market = simulate(20, 400)
    pd.testing.assert_frame_equal(market.bars, simulate(20, 400).bars)
    assert not market.bars.equals(simulate(20, 400, seed=1).bars)
    prices = market.bars
    assert (prices["high"] <= prices["pre_close"] * 1.1 + 0.0051).all()
    assert (prices["low"] <= prices[["open", "close"]].min(axis=1)).all()
    panel = panel_of(prices)
    assert (panel.market, panel.traded.all(), panel.listed.all(), (panel.factor == 1).all()) == ("cn", 0, 0, 0)


def test_simulated_headlines_match_what_follows():
    market = simulate()
    panel, news = panel_of(market.bars), market.headlines
    days = np.searchsorted(panel.dates, news["known_at"].dt.date.to_numpy("datetime64[D]"))
    outcomes = pd.Series(panel.forward_returns(10)[days, np.searchsorted(panel.symbols, news["symbol"].tolist())])
    good = news["text"].str.contains("raises|wins|buyback")
    assert outcomes[good].mean() - outcomes[~good].mean() > 0.02
    assert news["text"].str.startswith("Simulated").all()


@settings(max_examples=15)
@given(st.integers(1, 4), st.integers(0, 9), st.sampled_from(["date", "symbol", None]), st.sampled_from(["s", "ns"]))
def test_the_order_of_the_rows_and_a_few_missing_change_no_other_figure(width, missing, by, unit):
    """With enough rows that a full grid is read by a shorter way."""
    random, days = np.random.default_rng(missing), pd.bdate_range("1980-01-01", periods=10_001).as_unit(unit)
    close, score = random.uniform(99, 101, (2, len(days), width))
    keys = {"date": days.repeat(width), "symbol": np.tile(list("ABCD")[:width], len(days))}
    frame = pd.DataFrame(keys | {"close": close.ravel(), "score": score.ravel()})
    gone = random.choice(np.arange(1, width), min(missing, width - 1), replace=False) + width * missing
    frame, close.ravel()[gone], score.ravel()[gone] = frame.drop(gone), NAN, NAN
    frame = frame.sort_values(by, kind="stable") if by else frame.sample(frac=1, random_state=missing)
    panel = panel_of(frame.reset_index(drop=True), market="plain")
    np.testing.assert_array_equal(panel.close, close)
    np.testing.assert_array_equal(load_scores(frame, panel)[0], score)


def test_a_split_that_raw_prices_do_not_tell_of_stops_a_backtest():
    frame = bars([10, 10, 5, 5]).assign(amount=lambda rows: rows["close"] * rows["volume"])
    with pytest.raises(TidecastError, match=f"{A} jumps on 2024-01-10 .* data.accept_jumps"):
        trade(frame, {A: [0.5]})
    lots, fee = 500, 0.05  # the transfer fee, of 0.001%
    assert trade(frame, {A: [0.5]}, data={"accept_jumps": True}).summary["final_equity"] == 10_000 - 5 * lots - fee
    assert trade(frame.assign(pre_close=[10, 10, 5, 5]), {A: [0.5]}).summary["final_equity"] == 10_000 - fee
    assert trade(frame, {A: [NAN, NAN, 0.5]}).summary["final_equity"] == 10_000 - fee  # before the test


def test_a_large_file_with_a_ragged_row_and_a_footer_reads_as_a_small_one(tmp_path, monkeypatch):
    content = CLEAN.replace("13000", "13000,") + "Source: a vendor\n"
    monkeypatch.setattr("tidecast.feeds.delimited.LARGE", 0)
    assert read(tmp_path, content).close.tolist() == [[1010.25], [1020]]
