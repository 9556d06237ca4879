"""Markup, formulas and escape sequences in users' text are shown, and never obeyed."""

import csv
import io
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pandas as pd
import pytest
from helpers import A, bars, scores_for
from test_report import page  # noqa: F401
from typer.testing import CliRunner

from tidecast import TidecastError, audit, backtest, compare, simulate, sweep
from tidecast.analysis.spreadsheet import as_csv
from tidecast.cli import app
from tidecast.cli.shared import terminal

MARKUP = '=1+1 </script><a href="x"><b id="ours">x</b></a> [/red] *y*'
HOSTILE = MARKUP + "\x1b]0;title\x07\r=2+2"
FILE = "=1+1 &lt; [red]"  # as much as Windows allows
BARS = simulate(4, 400).bars

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def cells_in(folder):
    texts = [path.read_bytes().decode("utf-8-sig") for path in Path(folder).glob("*.csv")]
    return {cell for text in texts for row in csv.reader(io.StringIO(text, newline="")) for cell in row}


def check_folder(folder, page):  # noqa: F811
    """Returns the text of its page."""
    assert not [cell for cell in cells_in(folder) if cell.startswith("=")]
    page.goto(Path(folder, "report.html").absolute().as_uri())
    assert page.locator("#ours, a").count() == 0
    assert page.locator(".chart").count() == page.locator(".js-plotly-plot").count()
    return page.evaluate(
        "[...document.body.children].filter(e => e.tagName != 'SCRIPT').map(e => e.textContent).join()"
    )


def test_cells():
    texts = ["=1", " +x", "-x", "@x", "\tx", "\uff1d1", "x\r=1", "-1.5", "x", None]
    sheet = as_csv(pd.DataFrame({"=a": texts, "b": -1}))
    header, *rows = csv.reader(io.StringIO(sheet.decode("utf-8-sig"), newline=""))
    assert header == ["'=a", "b"]
    assert rows == [[cell, "-1"] for cell in [*(f"'{text}" for text in texts[:6]), "x\r=1", "-1.5", "x", ""]]


@pytest.mark.parametrize("symbol", ["=1+1", "@A", "<b>", "A\x1b[2J", "A[/b]"])
def test_no_symbol_is_markup(symbol):
    with pytest.raises(TidecastError, match="cannot be a symbol"):
        backtest({"data": {"bars": bars([10, 10], symbol)}})


def test_reports_and_their_files(page, capsys):  # noqa: F811
    def strategy(t, scores, state):
        return [0.2] * 4

    strategy.__name__ = strategy.__qualname__ = MARKUP
    BARS.to_csv(f"{FILE}.csv", index=False)
    data = {"bars": f"{FILE}.csv", "instruments": pd.DataFrame({"symbol": BARS["symbol"].unique(), "name": MARKUP})}
    data["benchmark"] = BARS[BARS["symbol"] == "SIM001.SH"].assign(symbol="A&LT(1)")
    data["market"] = "cn"
    config = {"data": data, "model": "ridge", "training": {"test_start": "2016-01-04", "refit": "never"}}

    backtest(config | {"strategy": strategy}, out="run")
    assert FILE in check_folder("run", page)
    assert MARKUP in page.inner_text("select")
    assert "A&LT(1)" in page.locator("#equity .legendtext").first.text_content()

    standings = compare(config, {MARKUP: {"window": 2}}, "compare")
    assert MARKUP in check_folder("compare", page)
    assert MARKUP in page.locator("#growth .legendtext").all_text_contents()
    assert f"'{MARKUP}" in cells_in("compare")
    replace(standings, notes=[HOSTILE]).show(terminal())
    assert MARKUP + r"\x1b]0;title\x07\r=2+2" in capsys.readouterr().out

    class Noted:
        def __init__(self, note=""):
            self.share = len(note) / 400

        def decide(self, t, scores, state):
            return [self.share] * 4

    label = '=<a href="x">y</a>'
    sweep(config | {"strategy": Noted}, {"strategy.note": [label, "z"]}, "sweep", split=0.5)
    assert label in check_folder("sweep", page)
    assert label in page.locator("#profile .xtick").all_text_contents()
    assert f"'{label}" in cells_in("sweep")

    audit(config | {"strategy": {"name": Noted, "note": label}}, "audit", cuts=1)
    assert FILE in check_folder("audit", page)


def test_an_error_and_a_scored_headline():
    pd.DataFrame({"headline": [HOSTILE]}).to_parquet("news.parquet")
    assert CliRunner().invoke(app, ["news", "score", "news.parquet", "--out", "scored.csv"]).exit_code == 0
    assert f"'{HOSTILE}" in cells_in(".")
    output = CliRunner().invoke(app, ["backtest", "\x1b]0;title\x07.toml"], color=True).output
    assert r"\x1b]0;title\x07.toml" in output


def test_orders_on_the_screen_in_a_file_and_on_a_phone():
    heard = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    (frame := bars([10, 10])).to_csv("bars.csv", index=False)
    scores_for(frame, {A: [0.5]}).to_csv("scores.csv", index=False)
    pd.DataFrame({"symbol": [A], "name": [HOSTILE]}).to_parquet("names.parquet")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        urls = [f"json://127.0.0.1:{server.server_port}/{kind}?format={kind}" for kind in ("text", "html", "markdown")]
        Path("config.toml").write_text(
            'data = { bars = "bars.csv", instruments = "names.parquet" }\nstrategy.name = "weights"\n'
            f'model = {{ name = "scores", path = "scores.csv" }}\npaper.notify = {urls}'
        )
        ran = CliRunner().invoke(app, ["paper", "step", "--now", "2024-01-08", "--account", FILE], color=True)
        server.shutdown()

    assert MARKUP + r"\x1b]0;title\x07 =2+2" in ran.output
    assert f"'{HOSTILE}" in cells_in(FILE)
    assert MARKUP in heard["/text"]["message"]
    assert "&lt;/script&gt;" in heard["/html"]["message"]
    assert "<b" not in heard["/html"]["message"].replace("<br/>", "")
    assert r"\[/red\] \*y\*" in heard["/markdown"]["message"]
    assert r"\</script\>" in heard["/markdown"]["message"]
    assert {message["title"] for message in heard.values()} == {"Tidecast: -1-1 -lt- -red-"}
