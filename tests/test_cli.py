import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, A, bars, random_walk, trade
from typer.testing import CliRunner

import tidecast
from tidecast.cli import app

SUMMARY = (
    "final_equity total_return annual_return sharpe max_drawdown turnover costs excess_return information_ratio "
    "rank_ic hit_rate rmse_ratio verdict training_windows format_version"
)
HEADERS = {
    "equity": "date,cash,equity",
    "fills": "date,symbol,side,quantity,price,fees,slippage,dividend_tax,order",
    "orders": "date,symbol,side,quantity,status,reason,type,order",
    "events": "date,symbol,event,shares,cash,tax,paid",
}
CONFIG = '[data]\nbars = "AAPL.csv"\n\n[model]\nname = "ridge"\n'


@pytest.fixture(autouse=True)
def project(in_a_new_folder):
    random_walk(0).drop(columns="symbol").to_csv("AAPL.csv", index=False)
    Path("config.toml").write_text(CONFIG)


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_init_then_backtest():
    Path("config.toml").unlink()
    assert run("init").exit_code == 0
    assert Path("config.toml").read_text() == (ROOT / "config.toml").read_text()
    result = run("backtest")
    (folder,) = Path("runs").iterdir()
    summary = json.loads((folder / "summary.json").read_text())
    assert result.stdout.startswith(summary["verdict_sentence"])
    assert "No change" in result.stdout
    assert set(SUMMARY.split()) <= set(summary)
    assert summary["training_windows"] > 100_000
    assert {name: (folder / f"{name}.csv").read_text().splitlines()[0] for name in HEADERS} == HEADERS
    assert list(pd.read_parquet(folder / "forecasts.parquet")) == ["date", "symbol", "score"]


def test_the_simulated_template_says_that_it_is_simulated():
    Path("config.toml").unlink()
    run("init simulated")
    assert "simulated" in run("backtest --set model.name=ridge --out run").stdout.splitlines()[0]
    assert "Simulated data" in Path("run/report.html").read_text("utf-8")


def test_the_saved_config_reruns_the_run_from_anywhere(monkeypatch, cold_cache):
    run("backtest --out first --set account.cash=50_000 --set training.test_start=2016-06-01 --set data.market=cn")
    cold_cache()
    monkeypatch.chdir("first")
    run("backtest --out ../second")
    assert contents("../second") == contents(".")
    assert pd.read_csv("equity.csv").iloc[0].tolist() == ["2016-06-01", 50_000, 50_000]


def test_a_run_on_dataframes_reruns_from_its_folder():
    frame = random_walk(0).drop(columns="symbol").set_index("date")
    first = tidecast.backtest({"data": {"bars": frame}, "model": "ridge"}, out="first")
    Path("first").rename("moved")
    pd.testing.assert_frame_equal(tidecast.backtest("moved/config.toml").fills, first.fills)
    assert tidecast.backtest(first.config).summary == first.summary


def test_paths_are_relative_to_the_config_but_set_paths_to_the_shell():
    Path("study").mkdir()
    Path("study/config.toml").write_text(CONFIG.replace("AAPL", "../AAPL"))
    assert run("backtest study/config.toml").exit_code == 0
    assert run("backtest study/config.toml --set data.bars=[AAPL.csv]").exit_code == 0
    assert len(list(Path("runs").iterdir())) == 2


def test_another_model_takes_only_its_name():
    assert "model.hidden has no effect" in run("backtest --set model.hidden=4").stdout


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        (CONFIG + "windwo = 5", "", "config.toml, line 6: model.windwo is not a setting. Did you mean window?"),
        (CONFIG + "horizon = 5", "", "line 6: model.horizon is not a setting. It belongs under [training]."),
        (CONFIG + "window = 0", "", "line 6: model.window cannot be '0'"),
        (CONFIG + "[acount]", "", "line 6: acount is not a section. Did you mean account?"),
        (CONFIG + "[strategy]\nk = 3", "", 'line 7: strategy.k needs a name beside it, such as name = "top-k"'),
        (CONFIG + "window = five", "", "line 6"),
        ("", "", "data.bars is missing"),
        (CONFIG, "--set model.name=grue", "--set model.name cannot be 'grue'"),
        (CONFIG, "--set model.name=scores", "model.path is missing"),
        (CONFIG, "--set strategy.name=topk", "Did you mean top-k?"),
        (CONFIG, "--set strategy.name=mine.py:Mine", "There is no file"),
        (CONFIG, "--set notify=tgram://token/1", "--set notify: write it as section.key=value"),
        (CONFIG, "--set acount.cash=5", "Did you mean account?"),
        (CONFIG, "--set account.cash=nan", "account.cash cannot be"),
        (CONFIG, "--set data.start=2015", "write a date as 2024-03-04"),
        (CONFIG, "--set data.bars=sample:nasdak", "Did you mean sample:nasdaq?"),
        (CONFIG, "--set data.bars=missing/*.csv", "No file matches"),
        (CONFIG, "--set data.bars=5", "give a file"),
        (CONFIG, "--set training.test_start=2030-01-01", "test_start to an earlier date"),
        (CONFIG, "--set training.test_start=2015-01-01", "test_start to a later date"),
        (CONFIG, "other.toml", "There is no other.toml"),
        (CONFIG, "--out AAPL.csv/run", "cannot be saved"),
    ],
)
def test_a_mistake_gets_a_short_message(config, arguments, message):
    Path("config.toml").write_text(config)
    result = run(f"backtest {arguments}")
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("        1 / 0", "mine.py, line 4: ZeroDivisionError: division by zero\n    1 / 0"),
        ("        if", "mine.py, line 4: invalid syntax"),
        ("        pass\nimport nothing_here", "mine.py, line 5: ModuleNotFoundError"),
        ("        pass\nMine = 3", "3 is not a strategy"),
    ],
)
def test_an_error_in_the_users_code_shows_their_line(line, message):
    Path("mine.py").write_text(f"import backtrader as bt\nclass Mine(bt.Strategy):\n    def next(self):\n{line}\n")
    result = run("backtest --set strategy.name=mine.py:Mine")
    assert result.exit_code == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_example_strategy_takes_its_parameters_from_the_config():
    def fills(*overrides):
        example = f"strategy.name={ROOT / 'examples' / 'with_the_trend.py'}:WithTheTrend"
        return len(tidecast.backtest(overrides=[example, *overrides]).fills)

    assert fills() > 0
    assert fills("strategy.edge=1") == 0
    with pytest.raises(tidecast.TidecastError, match="Did you mean period"):
        fills("strategy.perod=5")


def test_nothing_is_ever_overwritten():
    Path("run").mkdir()
    assert run("backtest --out run").exit_code == 0
    before = contents("run")
    assert "already exists" in run("backtest --out run --set account.cash=5000").stderr
    assert contents("run") == before
    assert "already exists" in run("init").stderr
    assert Path("config.toml").read_text() == CONFIG


def test_an_interrupted_save_leaves_nothing(monkeypatch):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    result = trade(bars([10, 10]), {A: [1]})
    monkeypatch.setattr(pd.DataFrame, "to_parquet", interrupt)
    with pytest.raises(KeyboardInterrupt):
        result.save("runs/one")
    assert not list(Path("runs").iterdir())


def test_a_run_of_one_bar_still_saves():
    summary = json.loads((trade(bars([10]), {A: [1]}).save("run") / "summary.json").read_text())
    assert (summary["verdict"], summary["sharpe"], summary["total_return"]) == ("too-little-data", None, 0)


def test_a_run_from_the_cache_does_not_import_torch():
    Path("config.toml").write_text(CONFIG.replace("ridge", "gru-attention") + "[training]\nepochs = 1\nseeds = 1\n")
    tidecast.backtest()
    script = "import sys, tidecast; tidecast.backtest(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
