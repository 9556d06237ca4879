"""The report, in a real browser with no network."""

import os
import shutil
from dataclasses import replace

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import A, bars, trade
from playwright.sync_api import sync_playwright

from tidecast import TopK, backtest, reproduce, simulate
from tidecast.feeds.simulated import trending


@pytest.fixture
def page():
    names = [os.environ.get("TIDECAST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH or in TIDECAST_BROWSER")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path).new_page(offline=True)
        trouble = []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
        yield page
        assert not trouble


def test_the_report_draws_the_run(page, tmp_path):
    config = {"data": {"bars": simulate(10, 700).bars}, "strategy": TopK(k=3, drop=1), "training": {"epochs": 2}}
    result = backtest(config, out=tmp_path / "run")
    page.goto((tmp_path / "run" / "report.html").as_uri())

    assert page.inner_text("h1") == result.summary["verdict_sentence"]
    for text in ("Simulated data", "No change"):
        assert page.get_by_text(text, exact=True).is_visible()
    for chart, lines in {"equity": 2, "drawdown": 2, "tenths": 1}.items():
        assert page.locator(f"#{chart} .scatterlayer .js-line").count() == lines
    assert page.locator("#forecast .scatterlayer .point").count() > 1000
    drawn = page.evaluate("document.getElementById('equity').data[1].y")
    assert drawn == pytest.approx(result.equity["equity"].tolist(), rel=1e-6)
    assert page.locator("#fills tr").count() == len(result.fills) + 1

    steps = result.explanation["annual_waterfall"] or result.explanation["waterfall"]
    assert page.evaluate("document.getElementById('waterfall').data[0].x") == list(steps.values())
    assert page.locator("#waterfall .waterfalllayer .point").count() == len(steps)
    years = result.equity["date"].dt.year.nunique()
    for chart, count in {"quantiles": 5, "years": years, "horizons": 5, "seeds": 4}.items():
        assert page.locator(f"#{chart} .barlayer .point").count() == count
    for chart, lines in {"training": 2, "attention": 1}.items():
        assert page.locator(f"#{chart} .scatterlayer .js-line").count() == lines * result.fits_trained
    assert page.locator("#months tr").count() == years + 1
    (symbol,) = page.select_option("select", index=2)
    assert page.locator("#trades .legendtext").all_text_contents() == [symbol, "buy", "sell"]
    assert page.locator("#trades .scatterlayer .point").count() == (result.fills["symbol"] == symbol).sum()

    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_year_of_minute_bars_makes_a_small_page():
    minutes = pd.bdate_range("2023-01-02", periods=250).repeat(390) + pd.to_timedelta(250 * [*range(571, 961)], "min")
    frame = pd.DataFrame({"date": minutes, "symbol": "X", "close": 100 + np.cos(np.arange(len(minutes)) / 7)})
    scores = frame[["date", "symbol"]].assign(score=np.sin(np.arange(len(frame))))
    result = trade(frame, scores, "threshold", "plain", cash=1e6)
    assert len(result.fills) > 10_000
    assert len(result.report().encode()) < 6e6


def test_in_a_notebook_it_shows_itself_and_text_stays_text(page):
    class Noted(bt.Strategy):
        params = (("note", ""),)

    note = "</pre><h1>bold</h1>"
    page.set_content(trade(bars([10, 10]), {A: [1]}, {"name": Noted, "note": note})._repr_html_())
    report = page.frame_locator("iframe")
    assert note in report.locator("pre").inner_text()
    assert report.locator("h1").inner_text().startswith("Too little data")


def test_a_papers_page_draws_its_comparisons(page, tmp_path):
    dates = pd.bdate_range(end="2019-04-01", periods=340)
    trending(0, 340, 0, "000001.SH").assign(date=dates).to_csv(tmp_path / "000001.SH.csv")
    findings = reproduce("attention", tmp_path, tmp_path / "run", ablations=False, epochs=1)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "run" / "report.html").as_uri())
    assert page.inner_text("h1") == findings.headline
    assert page.locator("#closes0 .scatterlayer .js-line").count() == 4
    assert page.locator("#errors0 .boxlayer .box").count() == 8
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    title = '=1 </script><b id="ours">'
    replace(findings, notes=[title], comparisons=[replace(findings.comparisons[0], title=title)]).write(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert (page.inner_text("li"), page.locator("h2").last.inner_text()) == (title, title)
    assert set(pd.read_csv(tmp_path / "results.csv")["comparison"]) == {f"'{title}"}


def test_a_page_does_not_tell_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    bars([10, 11]).assign(score=1).to_csv(path := tmp_path / "mine.csv", index=False)
    page = trade(path, path).report()
    assert "~/mine.csv" in page
    assert tmp_path.name not in page
