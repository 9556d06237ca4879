"""Files as vendors export them and Excel saves them again."""

import csv
import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import A, B, bars, panel_of
from hypothesis import given
from hypothesis import strategies as st
from test_feeds import CLEAN, dated, read

from tidecast import TidecastError
from tidecast.feeds.filenames import symbol_in
from tidecast.feeds.news.history import read_history
from tidecast.feeds.table import read_table
from tidecast.workflows.data_check import check_data

ROWS = "2024-01-12,10,11,9.5,10.5,1000\n2024-01-15,10.6,12,10.4,11.5,2000\n"
HEADER = "date,open,high,low,close,volume\n"
FIGURES = [[10, 11, 9.5, 10.5, 1000], [10.6, 12, 10.4, 11.5, 2000]]


def figures(panel):
    assert panel.dates.astype(str).tolist() == ["2024-01-12", "2024-01-15"]
    return np.hstack([panel.open, panel.high, panel.low, panel.close, panel.volume]).tolist()


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_real_export_matches_what_is_expected(real_data):
    folder = real_data / "exports"
    expected = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    reports = check_data([str(folder / name) for name in dict.fromkeys(row["file"] for row in expected)])
    found = {(report["file"], report["symbol"]): report for report in reports}
    assert len(found) == len(expected) == 18
    for row in expected:
        # Nothing in this file or its name tells the symbol.
        symbol = "TONGHUASHUN_TABLE" if row["file"].startswith("tonghuashun") else row["symbol"]
        report = found[str(folder / row["file"]), symbol]
        for key in list(row)[2:]:
            assert report[key] == (row[key] if "date" in key else float(row[key])), (row["file"], key)
        stops = any(problem["severity"] == "error" for problem in report["problems"])
        assert stops == row["file"].startswith(("tongdaxin", "akshare"))  # both adjusted by subtraction
    told = {(r["file"].replace("\\", "/").split("/")[-1].split("_")[0], r["prices"], r["volume_unit"]) for r in reports}
    assert told >= {
        *[("tongdaxin", "forward", 1), ("netease163", "raw", 1), ("baostock", "raw", 1)],
        *[("tushare", "raw", 100), ("akshare", "adjusted", 100), ("wind", "forward", 1)],
    }


def test_the_export_that_names_no_symbol_can_be_given_one(real_data):
    panel = panel_of({"159206": real_data / "exports" / "tonghuashun_Table.txt"})
    assert (panel.symbols, panel.market, panel.volume[0, 0]) == (["159206.SZ"], "cn", 99_004_672)


@pytest.mark.parametrize(("name", "last"), [("wind_600519.SH", "2023-10-10"), ("choice_000300", "2026-03-16")])
def test_real_workbooks_saved_before_the_close_lose_their_last_bar(real_data, name, last):
    assert str(panel_of(real_data / "exports" / f"{name}.xlsx").dates[-1]) == last


@pytest.mark.parametrize(
    "content",
    [
        "日期,開盤價,最高價,最低價,收盤價,成交股數\n" + ROWS.replace("2024-", "113-").replace("-", "/"),
        "交易日期,开盘价\uff08元\uff09,最高价,最低价,收盘价,成交量(手)\n" + ROWS.replace("000", "0"),
        "600519 贵州茅台 日线\n  日期\t 开盘\t 最高\t 最低\t 收盘\t 成交量\n" + ROWS + "数据来源:通达信\n",
        "时间\t\t开盘\t\t最高\t\t最低\t\t收盘\t\t总手\t\t\r\r\n"
        + ROWS.replace(",", "\t\t").replace("-12\t", "-12,五").replace("-15\t", "-15,一").replace("\n", "\t\t\r\r\n"),
        "Price,Open,High,Low,Close,Volume\nTicker" + ",600519.SS" * 5 + "\nDate,,,,,\n" + ROWS,
        "Ticker" + ",600519.SS" * 5 + "\nPrice,Open,High,Low,Close,Volume\nDate,,,,,\n" + ROWS,
        "Date," + ",".join(f"{name}_600519.SS" for name in ["Open", "High", "Low", "Close", "Volume"]) + "\n" + ROWS,
        "Trddt,Opnprc,Hiprc,Loprc,Clsprc,Dnshrtrd\n交易日期,开盘,最高,最低,收盘,股数\n没有单位,元,元,元,元,股\n" + ROWS,
        "<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\n"
        + ROWS.replace("-", "").replace(",10", ",000000,10", 1).replace("15,", "15,000000,"),
        ("日期,開盤價,最高價,最低價,收盤價,成交量\n" + ROWS).encode("big5"),
        ROWS,
        ROWS.replace("-", ".").replace("12,10,", "12,00:00,10,").replace("15,", "15,00:00,"),
        ROWS.replace("2024", "SH600519,2024"),
        ROWS.replace(",", ";").replace(".", ","),
        (HEADER + ROWS).replace(",", "   "),
        HEADER + ROWS.replace("2024-01-12", "1705023000").replace("2024-01-15", "1705282200000"),
        HEADER + ROWS.replace("2024-01-12", "45303.625").replace("2024-01-15", "45306.625"),
        HEADER + ROWS.replace("2024-01", "24/01").replace("-", "/"),
        HEADER + ROWS.replace("\n", ",\n", 1),
        HEADER.replace("close", '"close\n(CNY)"') + ROWS,
        "code," + HEADER + ROWS.replace("2024", '="600519",2024'),
    ],
)
def test_other_vendors_layouts(tmp_path, content):
    panel = read(tmp_path, content)
    assert (panel.symbols, figures(panel)) == (["600519.SH"], FIGURES)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (("日期,開盤價,最高價,最低價,收盤價,成交量\n" + ROWS).encode("utf-32-le"), {"encoding": "utf-32-le"}),
        ((HEADER + ROWS).replace(",", "~"), {"separator": "~"}),
        ("date,close\n" + HEADER + ROWS, {"header": 2}),
        (HEADER.replace("close", "Schluss") + ROWS, {"headings": {"close": "schluss"}}),
        ("date,open,high,low,x,volume,close\n" + ROWS.replace("\n", ",7\n"), {"headings": {"close": 5}}),
        (ROWS, {"header": 0, "headings": dict(zip(HEADER.strip().split(","), range(1, 7), strict=True))}),
        (HEADER + ROWS.replace("000", ""), {"volume_unit": 1000}),
        ((HEADER + ROWS).replace(",", ";").replace(".", ",").replace("000", ".000"), {"decimal": ","}),
        (HEADER + ROWS.replace("-12", "-11 16:00Z").replace("-15", "-14 16:00Z"), {"timezone": "Asia/Shanghai"}),
    ],
)
def test_settings_overrule_each_guess(tmp_path, content, settings):
    assert figures(read(tmp_path, content, **settings)) == FIGURES


@pytest.mark.parametrize(("order", "first"), [("dmy", "2024-04-03"), ("mdy", "2024-03-04")])
def test_the_date_order_can_be_stated(tmp_path, order, first):
    assert str(read(tmp_path, dated("03/04/2024", "03/06/2024"), date_order=order).dates[0]) == first


def test_monthly_bars_settle_their_date_order(tmp_path):
    months = pd.date_range("2020-01-01", periods=14, freq="MS")
    panel = read(tmp_path, "Date,Price\n" + "".join(f"{month:%m/%d/%Y},10\n" for month in months), "X_1.csv")
    assert (panel.dates.tolist(), panel.days_a_year) == (list(months.date), 12)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2024-01-12,10,10.5,11,9.5\n", "line 1: there is no header"),
        ("".join(f"2024-01-{d},{d + 1},{d + 2},{d - 1},{d}\n" for d in range(10, 25)), "close seems to stand before"),
        ("Datum,Erster,Hoch,Tief,Schluss\n" + ROWS, "line 1: no date column among Datum.*data.headings"),
        ('date,close,note\n2024-01-12,10,"a\n2024-01-15,11,b\n', "line 2: a quotation mark is never closed"),
        ('date,close,note\n2024-01-12,10,"a\nb"\n2024-01-15,x,b\n', "line 4: close is 'x'"),
        (dated("13/01/2024", "01/15/2024"), "line 2: .*day first or month first"),
    ],
)
def test_what_cannot_be_told_is_refused(tmp_path, content, message):
    with pytest.raises(TidecastError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("header", ["date,close\n", "Date,Adj Close\n", "observation_date,600519\n", ""])
def test_a_series_of_closes(tmp_path, header):
    panel = read(tmp_path, header + "2024-01-12,10.5\n2024-01-15,11\n2024-01-16,.\n")
    assert (panel.symbols, panel.close.tolist()) == (["600519.SH"], [[10.5], [11]])


def test_symbols_side_by_side(tmp_path):
    wide = pd.concat([bars([10, 11], A), bars([5, 6], B)]).pivot(index="date", columns="symbol")
    wide.to_csv(tmp_path / "fields.csv")
    wide.swaplevel(axis=1).to_csv(tmp_path / "symbols.csv")
    wide["close"].to_csv(tmp_path / "closes.csv")
    wide.to_parquet(tmp_path / "wide.parquet")
    for source in [wide, wide.swaplevel(axis=1), wide["close"], *tmp_path.iterdir()]:
        panel = panel_of(source)
        assert (panel.symbols, panel.close.tolist()) == ([A, B], [[10, 5], [11, 6]])


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    days = [dt.date(2024, 1, 12), dt.datetime(2024, 1, 15)]
    prices = [
        [],
        ["Prices"],
        ["code", *HEADER.split(",")],
        *([1, d, *row] for d, row in zip(days, FIGURES, strict=True)),
    ]
    panel = panel_of(workbook(tmp_path / "000001.xlsx", notes=[["Read me"]], prices=prices))
    assert (panel.symbols, figures(panel)) == (["000001.SZ"], FIGURES)
    path = workbook(tmp_path / "000001.xlsx", first=prices, second=[*prices, [1, dt.date(2024, 1, 16), "#x"]])
    assert figures(panel_of(path, sheet="first")) == figures(panel_of(path, sheet=2)) == FIGURES
    for settings, message in [({}, "several sheets: first, second"), ({"sheet": "second"}, "row 6: open is '#x'")]:
        with pytest.raises(TidecastError, match=message):
            panel_of(path, **settings)


@pytest.mark.parametrize(
    "cells", [[[45299.3993], [45299.54513889]], [[45299, 0.399305556], [45299, dt.time(13, 4, 59, 999000)]]]
)
def test_excels_fractions_of_a_day(tmp_path, cells):
    rows = [[*["date", "time"][: len(cells[0])], "close"], *([*row, 10] for row in cells)]
    panel = panel_of(workbook(tmp_path / f"{A}.xlsx", bars=rows))
    assert panel.dates.astype(str).tolist() == ["2024-01-08T09:35:00", "2024-01-08T13:05:00"]


def test_text_that_is_named_xls(tmp_path):
    assert read(tmp_path, CLEAN.replace(",", "\t"), "600519.xls").close.tolist() == [[1010.25], [1020]]


@pytest.mark.parametrize(
    ("stem", "symbol"),
    [
        ("HistoricalData_AAPL", "AAPL"),
        ("aapl_us_d", "aapl"),
        ("SH#600000", "SH#600000"),
        ("GBPUSD60", "GBPUSD"),
        ("上证指数历史数据", "000001.SH"),
        ("Hang Seng Historical Data (1)", "HSI"),
        ("WALK_1", "WALK_1"),
        ("my_prices", "my_prices"),
    ],
)
def test_the_symbol_in_a_files_name(stem, symbol):
    assert symbol_in(stem) == symbol


@pytest.mark.parametrize(("name", "symbol"), [("上证指数", "000001.SH"), ("平安银行", "000001.SZ")])
def test_a_name_tells_the_index_from_the_stock(tmp_path, name, symbol):
    assert read(tmp_path, f"日期,股票代码,名称,收盘价\n2024-01-12,'000001,{name},10\n", "x.csv").symbols == [symbol]


@given(st.lists(st.text('ab涨 ,;"\n', min_size=1, max_size=8).map(lambda text: f"x{text}y"), min_size=1, max_size=5))
def test_free_text_survives_whatever_it_holds(tmp_path, texts):
    pd.DataFrame({"text": texts, "label": "good"}).to_csv(tmp_path / "t.csv", index=False, lineterminator="\n")
    table = read_table(tmp_path / "t.csv", {"text": ["text"], "label": ["label"]}, ["label"], key="text")
    assert table.text("text").tolist() == texts
    assert table.rows.index[-1] == 2 + sum(text.count("\n") + 1 for text in texts[:-1])


def test_a_long_cell(tmp_path):
    (tmp_path / "t.csv").write_text(f'date,text\n2024-01-12,"{"long, " * 40_000}z"\n2024-01-15,short\n')
    assert read_table(tmp_path / "t.csv", {"text": ["text"]}, ["text"]).text("text").str.len().tolist() == [240_001, 5]


@pytest.mark.parametrize(("text", "encoding"), [("TCL集", "utf-8"), ("café", "utf-8"), ("亏损", "gbk")])
def test_a_tiny_file_is_not_garbled(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_text(f"date,text\n2024-01-12,{text}\n", encoding)
    assert read_table(tmp_path / "t.csv", {"text": ["text"]}, ["text"]).text("text").tolist() == [text]


def headlines(tmp_path, *lines):
    (tmp_path / "news.csv").write_text("\n".join(lines), "utf-8")
    return read_history(tmp_path / "news.csv", [], "us", ZoneInfo("UTC"))[0]["text"].tolist()


@pytest.mark.parametrize("date", ["", "unknown", "not known"])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_headline_without_a_date_is_refused(tmp_path, date, place):
    rows = [["2024-01-12", "Up"], ["2024-01-15", "Down"]]
    rows.insert(place, [date, "Profit rises"])
    for step in (1, -1):
        with pytest.raises(TidecastError, match=f"line {place + 2}: the date is"):
            headlines(tmp_path, *(",".join(row[::step]) for row in [["date", "text"], *rows]))


def test_a_file_with_no_date_at_all_is_no_footer(tmp_path):
    with pytest.raises(TidecastError, match="line 3: the date is 'today'"):
        headlines(tmp_path, "date,text", "", "today,Up")


@pytest.mark.parametrize("footer", ["\nWith thanks, from all of us", "Source: Reuters, AP", "数据来源:东方财富"])
def test_titles_footers_and_empty_rows_around_headlines_are_skipped(tmp_path, footer):
    rows = [["date", "text"], ["2024-01-12", "Up"], ["", ""], ["date", "text"], ["2024-01-15", "Down"]]
    for step in (1, -1):
        assert headlines(tmp_path, "My news", *(",".join(row[::step]) for row in rows), footer) == ["Up", "Down"]


def test_a_bar_without_a_date_or_a_close_is_refused_but_a_total_is_not(tmp_path):
    with pytest.raises(TidecastError, match="line 3: the date is"):
        read(tmp_path, HEADER + ROWS.replace("\n", "\n,10,11,9,,1000\n", 1))
    assert figures(read(tmp_path, HEADER + ROWS + "Total,,,,,3000\n")) == FIGURES


@pytest.mark.parametrize(("symbol", "factor"), [(A, 1.25), ("AAPL", 1)])
def test_prev_close_is_a_reference_price_only_for_a_shares(symbol, factor):
    panel = panel_of(bars([10, 8], symbol, prev_close=[10, 8]), columns="prev_close")
    assert panel.factor[:, 0].tolist() == [1, factor]
    assert panel.extras["prev_close"][:, 0].tolist() == [10, 8]
