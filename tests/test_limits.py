"""Input just past each limit of docs/limits.md is refused, in a process with little memory and time."""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tidecast import Data, TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.news.download import download
from tidecast.feeds.news.history import read_history
from tidecast.feeds.news.rss import read_feed
from tidecast.feeds.texts import read_texts
from tidecast.workflows.config_file import load_config
from tidecast.workflows.experiments.grid import parse_grid, variants_of

SPARE_MEMORY, SECONDS = 1024**3, 60  # for all the cases together
UTC = ZoneInfo("UTC")
CASES = {}


def refused(message):
    return lambda case: CASES.setdefault(case.__name__, (case, message))


def read_bars(name):
    load_bars(Data(bars=name))


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


def repeated(column, text, rows):
    """A small file, without the note by which Arrow would keep the text's one copy."""
    texts = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [text])
    table = pa.table({"date": np.zeros(rows, "datetime64[s]"), "close": np.ones(rows), column: texts})
    pq.write_table(table, "small.parquet", store_schema=False, compression="zstd")
    return Path("small.parquet")


@refused(r"big\.csv is over 2 GiB\. Split")
def file_size():
    os.truncate(written("big.csv", "date,close\n"), 2 * 1024**3 + 1)
    try:
        read_bars("big.csv")
    finally:
        Path("big.csv").unlink()


@refused(r"small\.csv\.gz is .* gzip\. Unpack")
def gzip_file():
    Path("small.csv.gz").write_bytes(gzip.compress(bytes(2**20)) * 4096)
    read_bars("small.csv.gz")


@refused(r"small\.parquet is over 4 GiB unpacked\. Split")
def parquet_rows():
    column = pa.nulls(10**7, pa.float64())
    pq.write_table(pa.table(dict.fromkeys(["text", *map(str, range(53))], column)), "small.parquet")
    read_texts(Path("small.parquet"))


@refused(r"small\.parquet is over 4 GiB unpacked\. Split")
def parquet_headlines():
    read_history(repeated("title", "x" * 5000, 900_000), {"A"}, "us", UTC)


@refused(r"far\.xlsx has a sheet of 1,048,576 rows x 16,384 columns.* Delete")
def stray_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "date"
    book.save("far.xlsx")
    read_bars("far.xlsx")


@refused(r"small\.xlsx is over 1 GiB unpacked\. Save")
def shared_text():
    with zipfile.ZipFile("small.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
        book.writestr("xl/worksheets/sheet1.xml", '<row><c t="s"><v>0</v></c></row>' * 40_000)
    read_bars("small.xlsx")


@refused(r"many\.csv has 50,001 symbols, over the limit of 50,000\. Check")
def symbols():
    read_bars(written("many.csv", "date,symbol,close\n" + "".join(f"2024-01-08,X_{n},1\n" for n in range(50_001))))


@refused(r"thin\.parquet: 500 symbols x 100,001 bars is over the limit of 50,000,000\. Narrow")
def bars_by_symbols():
    moments = pd.date_range("2020-01-01", periods=100_001, freq="min")
    names = [f"X_{row // 201 if row > 1 else 498 + row}" for row in range(len(moments))]
    pd.DataFrame({"date": moments, "symbol": names, "close": 1.0}).to_parquet("thin.parquet")
    read_bars("thin.parquet")


@refused(r"odd\.csv, line 2: the date is .* Write")
def long_cells():
    read_bars(written("odd.csv", f"date,close,{'(' * 90_000}\n2024{' ' * 90_000}x,1,1{',' * 90_000}\n"))


@refused(r"window\.toml, line 2: model\.window .* 1000")
def window():
    load_config(written("window.toml", "[model]\nwindow = 1001"))


@refused(r"long\.toml is over 4 MiB\. Name")
def config_size():
    load_config(written("long.toml", "#" * (4 * 1024**2 + 1)))


@refused(r"deep\.toml is nested over 20 deep\. Remove")
def config_brackets():
    load_config(written("deep.toml", "a = " + "[" * 100_000))


@refused(r"deep\.toml is nested over 20 deep\. Remove")
def config_dots():
    load_config(written("deep.toml", "a." * 1_000_000 + "a = 1"))


@refused(r"--set data\.bars is nested over 20 deep\. Remove")
def override():
    load_config({}, ["data.bars=" + "[" * 21 + "]" * 21])


@refused(r"news\.csv, line 2: the text is over 100,000 characters\. Shorten")
def headline():
    read_history(written("news.csv", "date,title\n2024-01-08," + "x" * 100_001), {"A"}, "us", UTC)


@refused(r"over 10 MiB\. Check")
def feed_size():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(bytes(11 * 2**20)))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        download(f"http://127.0.0.1:{server.server_port}", {}, 20)


@refused(r"over 5,000 stories.* Use another")
def stories():
    read_feed("<rss>" + "<item/>" * 5001, UTC)


@refused(r"no tag in its first 10,000 characters\. Check")
def feed_prologue():
    read_feed("x" + "\n" * 1_000_000 + "<rss/>", UTC)


@refused(r"over the limit of 100,000\. Give fewer")
def sweep_size():
    variants_of(parse_grid(["strategy.k=1..99999999999", "strategy.drop=1..99999999999"]), None, 0)


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_measuring_refuses_no_sound_parquet(encoding, tmp_path):
    table = pa.table({"text": ["up", "down"], "tags": [["x"], ["y", "z"]]})
    pq.write_table(table, tmp_path / "a.parquet", use_dictionary=False, column_encoding={"text": encoding})
    assert read_texts(tmp_path / "a.parquet")[0].text("text").tolist() == ["up", "down"]


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    places = os.pathsep.join(map(os.path.abspath, sys.path))
    child = subprocess.run(
        [sys.executable, __file__],
        cwd=tmp_path_factory.mktemp("limits"),
        env=os.environ | {"PYTHONPATH": places, "ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=SECONDS,
    )
    assert child.returncode == 0, child.stderr
    return dict(map(json.loads, child.stdout.splitlines()))


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused(name, messages):
    assert re.search(CASES[name][1], messages.get(name, "accepted"))


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        used = 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
        resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_MEMORY,) * 2)
    for name, (case, _) in CASES.items():
        try:
            case()
        except TidecastError as error:
            print(json.dumps([name, str(error)]), flush=True)
