"""Headlines from files: when each is known, what it is about, and which are repeats."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tidecast
from tidecast.errors import TidecastError
from tidecast.feeds.news.load import load_headlines
from tidecast.feeds.news.search import Phrases
from tidecast.feeds.news.settings import Sources
from tidecast.market.symbols import identify

CHINA = {
    "601988.SH": "中国银行",
    "600519.SH": "贵州茅台",
    "000001.SZ": "平安银行",
    "601318.SH": "中国平安",
    "000002.SZ": "万 科\uff21",
    "300024.SZ": "机器人",
    "600000.SH": "浦发银行",
    "601857.SH": "中国石油",
}
AMERICA = {"AAPL": "Apple Inc.", "F": "FORD MOTOR CO", "TGT": "Target Corp", "BRK.B": ""}
AMERICA |= dict.fromkeys(["A", "AI", "ALL", "IT", "OPEN", "MSFT", "U"], "")


def load(files, names=CHINA, **settings):
    instruments = [replace(identify(symbol), name=name) for symbol, name in names.items()]
    return load_headlines(Sources(files=files, **settings), instruments, instruments[0].market)


def known(stamps, names=CHINA, **settings):
    frame = pd.DataFrame({"time": stamps, "headline": [f"story {number}" for number in range(len(stamps))]})
    table = load(frame, names, **settings).table.sort_values("text")
    return [f"{moment:%Y-%m-%d %H:%M:%S}" for moment in table["known_at"]]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-01-28 14:30:00", "2024/01/28 14:30", "2024年1月28日 14:30", "28.01.2024 14:30", "1/28/2024 2:30 PM"),
        *(
            "2024-01-28T06:30:00Z",
            "2024-01-28T01:30:00.000-05:00",
            "2024-01-28 14:30:00 CST",
            "20240128T143000",
            45319.6041666667,
        ),
        *("Sun, 28 Jan 2024 06:30:00 GMT", "2024-01-28 14:30 GMT+8", "2024-01-28 01:30 ET", 1706423400, 1706423400000),
        *(pd.Timestamp("2024-01-28 14:30"), pd.Timestamp("2024-01-28 15:30", tz="Asia/Tokyo")),
    ],
)
def test_a_row_is_known_at_its_time(stamp):
    assert known([stamp]) == ["2024-01-28 06:30:00"]


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-01-28", 20240128, "2024-01-28 00:00:00", "2024-01-28T00:00:00+08:00", "2024-01-27T16:00:00Z"),
        *(pd.Timestamp("2024-01-28"), pd.Timestamp("2024-01-28").date(), pd.Timestamp("2024-01-27 16:00", tz="UTC")),
    ],
)
def test_a_date_is_known_when_the_day_ends(stamp):
    assert known([stamp]) == ["2024-01-28 15:59:59"]


def test_midnight_in_utc_waits_for_the_day_to_end_there_and_at_home():
    stamps = [pd.Timestamp("2024-01-28", tz="UTC")]
    assert known(stamps) == ["2024-01-28 23:59:59"]
    assert known(stamps, AMERICA) == ["2024-01-29 04:59:59"]


def test_dates_among_times():
    stamps = ["2024-01-28", "2024-01-28 09:00", "2024-01-28 00:00"]
    assert known(stamps) == ["2024-01-28 15:59:59", "2024-01-28 01:00:00", "2024-01-27 16:00:00"]
    joined = [pd.Timestamp("2024-01-28")] * 20 + [pd.Timestamp("2024-01-29 09:00")] * 20
    assert set(known(joined)) == {"2024-01-28 15:59:59", "2024-01-29 01:00:00"}


def test_a_naive_time_is_in_the_zone_set_and_the_later_of_two():
    assert known(["2024-01-28 14:30"], timezone="UTC") == ["2024-01-28 14:30:00"]
    assert known(["2024-11-03 01:30", "2024-03-10 02:30"], AMERICA) == ["2024-11-03 06:30:00", "2024-03-10 07:00:00"]


@pytest.mark.parametrize(
    ("clock", "moment"),
    [
        ("14:30:15", "06:30:15"),
        (143015, "06:30:15"),
        (930, "01:30:00"),
        ("2024-01-28 14:30", "06:30:00"),
        (None, "15:59:59"),
    ],
)
def test_the_time_may_have_its_own_column(clock, moment):
    table = load(pd.DataFrame({"date": ["2024-01-28"], "time": [clock], "title": ["x"]})).table
    assert table["known_at"].tolist() == [pd.Timestamp(f"2024-01-28 {moment}Z")]


@pytest.mark.parametrize(
    ("stamp", "cause"),
    [
        ("03/04/2024 10:00", "day first or month first"),
        ("2024-03", "Write it as 2024-03-04"),
        ("1970-01-01 08:00", "before 1980"),
        ("2024-03-04 10:00 IST", "time zone 'IST'"),
    ],
)
def test_a_bad_date_names_its_line(tmp_path, stamp, cause):
    (tmp_path / "news.csv").write_text(f"time,headline\n2024-01-02 10:00,one\n{stamp},two\n")
    with pytest.raises(TidecastError, match=f"news.csv, line 3: .*{cause}"):
        load(tmp_path / "news.csv")


def test_tags_scores_and_chinese_headings(tmp_path):
    rows = [
        "发布时间,股票代码,标题,score",
        '2024-01-02 10:00,"sh600519, 1",甲,0.5',
        "2024-01-02 11:00,600030,贵州茅台乙,",
        "2024-01-02 12:00,,贵州茅台丙,-1",
        "2024-01-02 13:00,,丁,",
    ]
    (tmp_path / "news.csv").write_text("\n".join(rows), "gbk")
    headlines = load(tmp_path / "news.csv")
    assert headlines.table[["symbol", "text", "score"]].fillna(9).to_numpy().tolist() == [
        ["000001.SZ", "甲", 0.5],
        ["600519.SH", "甲", 0.5],
        ["600519.SH", "贵州茅台丙", -1],
        ["", "丁", 9],
    ]
    assert headlines.notes == ["Headlines on symbols without bars, left out: 1, such as 600030.SH."]
    assert [path.name for path in tmp_path.iterdir()] == ["news.csv"]


def test_a_file_may_be_named_after_its_symbol(tmp_path):
    for name in ("AAPL", "IBM", "all"):
        (tmp_path / f"{name}.csv").write_text(f"date,title\n2024-01-02,from {name}\n")
    assert load(tmp_path, AMERICA).table[["symbol", "text"]].to_numpy().tolist() == [
        ["", "from all"],
        ["AAPL", "from AAPL"],
    ]


def test_a_cell_may_be_a_list():
    frame = pd.DataFrame({"date": ["2024-01-02"] * 2, "tickers": [["AAPL", "BRK-B"], []], "text": ["x", "y"]})
    assert load(frame, AMERICA).table["symbol"].tolist() == ["", "AAPL", "BRK.B"]


@pytest.mark.parametrize(
    ("names", "text", "symbols"),
    [
        (CHINA, "中国银行业绩预增", "601988.SH"),
        (CHINA, "中国银行间市场交易商协会发文", ""),
        (CHINA, "中国银行业协会、中国银行保险监督管理委员会和中国石油大学", ""),
        (CHINA, "平安银行获准", "000001.SZ"),
        (CHINA, "平安回购\uff0c万科与茅台上涨", "000002.SZ 600519.SH 601318.SH"),
        (CHINA, "某公司\uff08sh600000\uff09公告", "600000.SH"),
        (CHINA, "减持600000股\uff0c罚款600519元\uff0c编号1600519", ""),
        (CHINA, "上证指数(000001.SH)收涨", ""),
        (CHINA, "人形机器人板块走强", ""),
        (CHINA, "机器人\uff1a中标", "300024.SZ"),
        (AMERICA, "Apple's rival Ford Motor and MSFT", "AAPL F MSFT"),
        (AMERICA, "Applebee's sells an apple", ""),
        (AMERICA, "A Price Target For ALL Artificial Intelligence (AI) And IT Stocks At The US OPEN (U.S.)", ""),
        (AMERICA, "$ALL, Unity (U), C3 (NYSE: AI) and BRK.B", "AI ALL BRK.B U"),
        (AMERICA, "Target Corp warns", "TGT"),
        ({"0700.HK": "騰訊控股", "0005.HK": ""}, "騰訊控股領漲 (00005) 跌700點", "0005.HK 0700.HK"),
    ],
)
def test_mentions(names, text, symbols):
    aliases = {"600519": "茅台", "601318.SH": ["平安"]} if names is CHINA else {}
    frame = pd.DataFrame({"date": ["2024-01-01", "2024-01-02"], "text": ["nothing", text]})
    assert " ".join(load(frame, names, aliases=aliases).table["symbol"][1:]) == symbols


@given(st.lists(st.text("ab中", min_size=1, max_size=4), unique=True), st.text("ab中 ", max_size=30))
def test_the_trie_finds_what_startswith_does(phrases, text):
    longest_first = sorted(range(len(phrases)), key=lambda number: -len(phrases[number]))
    expected = [
        (at, number) for at in range(len(text)) for number in longest_first if text.startswith(phrases[number], at)
    ]
    assert list(Phrases(phrases).find(text)) == expected


def test_a_reprint_goes_and_a_recurrence_stays():
    rows = [
        ("2024-04-02 10:00", "Rates held"),
        ("2024-01-03 09:00", "RATES  HELD!"),
        ("2024-01-02 10:00", "Rates held."),
        ("2024-01-02 11:00", "Profit -1.5%"),
        ("2024-01-02 12:00", "Profit +15%"),
    ]
    table = load(pd.DataFrame(rows, columns=["time", "text"])).table
    assert table["text"].tolist() == ["Rates held.", "Profit -1.5%", "Profit +15%", "Rates held"]
    daily = load(pd.DataFrame({"date": pd.date_range("2024-01-01", periods=8), "text": "Market wrap"})).table
    assert daily["known_at"].dt.day.tolist() == [1, 4, 7]


ROW = st.tuples(st.integers(0, 300), st.sampled_from(["AAPL", "F", None]), st.sampled_from(["up", "Up!", "Apple up"]))


@given(st.lists(ROW, min_size=1, max_size=20), st.integers(0, 300))
def test_later_rows_change_nothing_earlier(rows, cut):
    frame = pd.DataFrame([(0, "F", "first"), *rows], columns=["hour", "symbol", "text"])
    start = pd.Timestamp("2024-01-01 00:30Z")
    frame["time"] = start + pd.to_timedelta(frame["hour"], unit="h")
    whole, part = load(frame, AMERICA).table, load(frame[frame["hour"] <= cut], AMERICA).table
    pd.testing.assert_frame_equal(whole[whole["known_at"] <= start + pd.Timedelta(hours=cut)], part)


def test_simulated_headlines():
    made = tidecast.simulate(5, 200).headlines
    table = load(made, dict.fromkeys(made["symbol"], "")).table
    assert len(table) > 0.9 * len(made)
    assert set(zip(table["known_at"], table["text"], strict=True)) <= set(
        zip(made["known_at"], made["text"], strict=True)
    )


def test_no_archive_is_no_news(tmp_path):
    headlines = load(None, archive=tmp_path / "news.sqlite")
    assert headlines.table.empty
    assert str(headlines.table["known_at"].dt.tz) == "UTC"
    assert "no news archive" in headlines.notes[0]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cn_flash", "cn_star", "us_dow"])
def test_real_headlines_keep_their_times(real_data, name):
    path = real_data / "news" / f"{name}_news.parquet"
    raw = pd.read_parquet(path).rename(columns={"headline": "text"})
    if "date" in raw:
        raw["time"] = pd.to_datetime(raw["date"]).dt.tz_localize("Asia/Shanghai") + pd.Timedelta("23:59:59")
    table = load(path, dict.fromkeys(raw["symbol"], "")).table
    assert len(table) > 0.99 * len(raw)
    assert table["known_at"].is_monotonic_increasing
    pairs = [
        set(
            zip(
                times.dt.tz_convert(None).to_numpy("datetime64[s]").tolist(),
                ("".join(t.split()) for t in texts.tolist()),
                strict=True,
            )
        )
        for times, texts in ((table["known_at"], table["text"]), (raw["time"], raw["text"]))
    ]
    assert pairs[0] <= pairs[1]
    assert np.isnan(table["score"]).all()
