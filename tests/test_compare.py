import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import FREE, random_walk
from scipy.stats import spearmanr
from test_report import page  # noqa: F401
from typer.testing import CliRunner

from tidecast import TidecastError, audit, backtest, compare, simulate, sweep, train
from tidecast.analysis.league import confidence_set, daily_skill
from tidecast.cli import app

BARS = simulate(6, 450).bars
CONFIG = {"data": {"bars": BARS}, "model": "ridge", "training": {"test_start": "2016-01-04"}}
CONFIG |= {"strategy": {"name": "top-k", "k": 2}}


def test_all_trade_the_stock_days_that_all_have_scored():
    ridge = backtest(CONFIG).forecasts
    few = ridge[(ridge["date"] >= "2016-03-01") & (ridge["symbol"] != "SIM001.SH")]
    standings = compare(CONFIG, {"few": few, "upside down": few.assign(score=-few["score"])})
    table, alone = standings.table.set_index("model"), backtest(CONFIG | {"model": {"name": "scores", "path": few}})

    assert set(table.index) == {"ridge", "few", "upside down", "naive", "reversal", "Equal weight"}
    assert standings.stock_days == len(few)
    for figure in ("total_return", "rank_ic", "costs"):
        assert table[figure]["ridge"] == table[figure]["few"] == pytest.approx(alone.summary[figure])
    assert table["total_return"]["Equal weight"] == alone.summary["benchmark"]["total_return"]
    pair = standings.pairs.query("model in ['few', 'upside down'] and against in ['few', 'upside down']").iloc[0]
    assert abs(pair["rank_ic_gain"]) == pytest.approx(2 * abs(alone.summary["rank_ic"]))


def test_only_a_real_edge_is_called_one():
    def standings(carry):
        bars, training = random_walk(0, 1000, carry), {"test_start": "2016-01-04"}
        return compare({"data": {"bars": bars}, "model": "ridge", "training": training, "account": FREE})

    real, none = standings(0.5), standings(0)
    assert real.summary["confidence_sets"] == {"return": ["ridge"], "rank_ic": ["ridge"]}
    assert real.headline == "ridge earned the most, by more than luck would explain."
    assert none.headline.startswith("No model")


def test_a_lead_that_the_variants_tried_could_explain_is_not_called_a_success():
    bars = random_walk(0, 1000, 0.5)
    config = {"data": {"bars": bars}, "model": "ridge", "training": {"test_start": "2016-01-04"}, "account": FREE}
    lucky = compare(config | {"report": {"trials": 10**12}})
    assert lucky.headline == "ridge did best, and beats the baselines, but its own verdict is skill-but-no-profit."


def test_models_count_as_variants_once_and_a_suspect_one_is_named():
    opens = BARS.groupby("symbol")["open"]
    models = {"oracle": BARS.assign(score=opens.shift(-2) / opens.shift(-1))}
    first, again = compare(CONFIG, models), compare(CONFIG, models)
    assert (first.variants_tried, again.variants_tried) == (2, 2)
    assert [note.partition(":")[0] for note in first.notes if "saw the future" in note] == ["oracle"]
    assert compare(CONFIG, models, overrides=["strategy.k=3"]).variants_tried == 4
    assert backtest(CONFIG).summary["trials"]["variants"] == 5


def test_the_confidence_set_keeps_equals_and_drops_the_worse():
    noise = np.random.default_rng(0).standard_normal((3, 400))
    chances = confidence_set({"a": noise[0], "twin": noise[0], "b": noise[1], "bad": noise[2] - 0.5})
    assert chances["a"] == chances["twin"]
    assert chances["bad"] < 0.05 < min(chances["a"], chances["b"])


def test_a_day_that_ranks_nothing_keeps_its_place():
    forecasts, outcomes = np.random.default_rng(0).standard_normal((2, 3, 5))
    forecasts[1] = 7
    expected = [spearmanr(forecasts[0], outcomes[0])[0], 0, spearmanr(forecasts[2], outcomes[2])[0]]
    assert daily_skill(forecasts, outcomes) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["rigde"], "Did you mean ridge"),
        (["ridge"] * 51, "over the limit of 50"),
        ([BARS[BARS["date"] < "2015-06-01"].assign(score=1)], "no forecast in the test period"),
    ],
)
def test_mistakes(models, message):
    with pytest.raises(TidecastError, match=message):
        compare(CONFIG, models)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    BARS.to_csv("bars.csv", index=False)
    BARS.assign(score=BARS["volume"]).to_csv("=1+1.csv", index=False)
    (tmp_path / "config.toml").write_text('[data]\nbars = "bars.csv"\n[model]\nname = "ridge"\n')
    models = ["--model", "naive,=1+1.csv", "--model", '{name = "ridge", window = 3}']
    ran = CliRunner().invoke(app, ["compare", *models, "--set", "training.test_start=2016-01-04", "--out", "run"])
    assert ran.exit_code == 0, ran.output
    assert json.loads((tmp_path / "run/summary.json").read_text())["format_version"] == 1
    labels = {"ridge", "ridge window=3", "'=1+1.csv", "naive", "reversal", "Equal weight"}
    assert sorted(pd.read_csv("run/models.csv")["model"]) == sorted(labels)
    assert len(pd.read_csv("run/pairs.csv")) == 15


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (Path(__file__).parent.parent / "docs/experiments.md").read_text("utf-8")
    config, commands, example = (
        "".join(re.findall(rf"```{kind}\n(.*?)```", manual, re.DOTALL)) for kind in ("toml", "sh", "python")
    )
    Path("config.toml").write_text(config)
    for command in commands.splitlines():
        ran = CliRunner().invoke(app, shlex.split(command)[1:])
        assert ran.exit_code == 0, ran.output
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 4
    exec(example, names := {})
    assert ("short" in names["standings"].entrants, len(names["swept"].table), names["found"].passed) == (True, 4, True)


def test_the_three_pages_read_on_a_phone(page):  # noqa: F811
    label = "<h1>a_very_long_name_that_nobody_would_break_across_two_lines</h1>"
    pages = [
        (compare(CONFIG, {label: {"window": 3}}), "#growth .scatterlayer .js-line", 5),
        (sweep(CONFIG, {"strategy.k": [1, 2], "strategy.drop": [1, 2]}, split=0.5), "#heat0 .hm image", 1),
        (audit(CONFIG, cuts=1), ".prose tr", 6),
    ]
    page.set_viewport_size({"width": 390, "height": 800})
    for found, drawn, count in pages:
        page.set_content(found.report())
        assert page.locator("h1").inner_text() == found.headline
        page.wait_for_selector(drawn, state="attached")
        assert page.locator(drawn).count() == count
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_baseline_with_news_is_not_taken_for_the_baseline():
    standings = compare(CONFIG | {"model": "reversal", "news": {"files": simulate(6, 450).headlines}})
    assert set(standings.entrants) == {"reversal with news", "reversal", "naive", "Equal weight"}


def test_the_baselines_take_a_saved_models_horizon(tmp_path):
    path = tmp_path / "model.safetensors"
    train(CONFIG | {"training": {"horizon": 3}}, path, ["data.end=2015-12-31"])
    standings = compare(CONFIG | {"model": {"name": "saved", "path": path}})
    assert (standings.horizon, len(standings.entrants)) == (3, 4)
