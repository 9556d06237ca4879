"""Users' own models, and saved ones."""

import importlib
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from helpers import ROOT, examples_of, panel_of, random_walk
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn
from typer.testing import CliRunner

import tidecast as tc
from tidecast.cli import app
from tidecast.fingerprints import fingerprint
from tidecast.models.plugins import Estimator, TorchModule
from tidecast.workflows.saved import fit_on_all

BARS = random_walk(0, 800, carry=0.3)
SHORT = {"epochs": 2, "seeds": 1, "refit": "never"}


@pytest.fixture(autouse=True)
def project(in_a_new_folder):
    BARS.to_csv("bars.csv", index=False)
    Path("config.toml").write_text('[data]\nbars = "bars.csv"\n[training]\nseeds = 1\nrefit = "never"')


def run(command):
    words = [word.replace("examples/", f"{ROOT.as_posix()}/examples/") for word in shlex.split(command)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def backtest(model, **training):
    return tc.backtest({"data": {"bars": BARS}, "model": model, "training": SHORT | training})


@pytest.mark.parametrize("name", ["forest", "two_speeds", "carry_over", "my_features"])
def test_an_example_runs_and_its_saved_config_runs_it_again(name):
    text = (ROOT / "examples" / f"{name}.py").read_text("utf-8")
    assert len(text.splitlines()) < 30
    assert "Fits: 1 trained" in run(re.search("tidecast (.*)", text)[1] + " --out first").output
    assert "0 trained, 1 from the cache" in run("backtest first/config.toml --out again").output
    pd.testing.assert_frame_equal(*(pd.read_parquet(f"{out}/forecasts.parquet") for out in ("first", "again")))


@pytest.mark.parametrize(
    "name", ["forest.py:forest --set model.trees=10", "two_speeds.py:TwoSpeeds", "carry_over.py:CarryOver"]
)
def test_each_route_keeps_the_contract(name):
    checked = run(f"check-model examples/{name} --set model.window=1")
    assert (checked.exit_code, checked.output.count("pass  ")) == (0, 5), checked.output


def test_a_model_that_fails_the_contract_exits_with_an_error():
    checked = run("check-model reversal")
    assert (checked.exit_code, checked.output[:12]) == (1, "FAIL  learns")


@pytest.mark.parametrize(
    "model",
    [
        {"name": "sklearn.linear_model.Ridge", "alpha": 30},
        {"name": "sklearn.linear_model:Ridge", "alpha": 30},
        {"name": Ridge, "alpha": 30},
        Ridge(alpha=30).fit([[0], [1]], [5, -5]),
        make_pipeline(FunctionTransformer(lambda x: x), Ridge(alpha=30)),
    ],
)
def test_scikit_learns_ridge_gives_what_ours_does(model):
    expected = backtest(tc.Ridge(window=5, alpha=30)).forecasts["score"]
    np.testing.assert_allclose(backtest(model).forecasts["score"], expected, atol=1e-6)


def test_a_classifiers_score_is_a_return():
    result = backtest({"name": LogisticRegression(), "window": 1})
    assert result.summary["rank_ic"] > 0.15
    assert 0.9 < result.summary["rmse_ratio"] < 1


def test_a_package_registers_a_model(tmp_path, monkeypatch):
    Path("acme-1.dist-info").mkdir()
    Path("acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1")
    Path("acme-1.dist-info/entry_points.txt").write_text("[tidecast.models]\nacme-line = sklearn.linear_model:Ridge")
    monkeypatch.syspath_prepend(tmp_path)
    assert backtest({"name": "acme-line", "alpha": 3}).fits_trained == 1
    assert all(word in run("models").output for word in ("acme-line", "sar-gan", "particles=50"))


class Line(nn.Module):
    def __init__(self, n_features, shape=(-1, 1), fancy=False):
        super().__init__()
        layers = [nn.BatchNorm1d(n_features), nn.Dropout(0.1)] if fancy else []
        self.layers, self.shape = nn.Sequential(*layers, nn.Linear(n_features, 1)), shape

    def forward(self, windows):
        return self.layers(windows[:, -1]).reshape(self.shape)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_column_of_outputs_is_never_broadcast(compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(TorchModule, "program", lambda *_: None)
    model, training = TorchModule(maker=Line, window=5), tc.Training(learning_rate=0.05, epochs=10)
    assert model.fit(examples_of(1000), training, 0).weights["net.layers.0.weight"][0, 0] == pytest.approx(1, abs=0.15)


def test_a_module_that_no_kernel_stands_in_for_keeps_the_contract():
    assert [check.name for check in tc.check_model({"name": Line, "fancy": True})[1:] if not check.passed] == []


def test_a_trained_module_starts_afresh():
    first, second = Line(7), Line(7)
    with torch.no_grad():
        second.layers[0].weight += 5
    pd.testing.assert_frame_equal(backtest(first).forecasts, backtest(second).forecasts)
    second.learnt = nn.Parameter(torch.ones(1))
    with pytest.raises(tc.TidecastError, match="cannot be drawn afresh"):
        backtest(second)


class Remembering:
    def fit(self, inputs, labels):
        self.seen = [*getattr(self, "seen", []), inputs[:, -7] @ labels / len(labels)]

    def predict(self, inputs):
        return np.mean(self.seen) * inputs[:, -7]


def test_a_trained_estimator_starts_afresh_or_is_refused():
    trained = SGDRegressor(warm_start=True, tol=None).fit([[0], [1]], [5, -5])
    assert not hasattr(Estimator(maker=lambda: trained).make(), "coef_")
    assert backtest(Remembering).summary["rank_ic"] > 0.1
    for model in (Remembering(), make_pipeline(FrozenEstimator(trained))):
        with pytest.raises(tc.TidecastError, match="may have learnt from the test period"):
            backtest(model)


def test_an_edit_to_a_users_file_retrains():
    source = (ROOT / "examples" / "carry_over.py").read_text("utf-8")
    trained = []
    for text in (source, source, source.replace("(1 - self", "(2 - self")):
        Path("mine.py").write_text(text)
        trained.append(backtest("mine.py:CarryOver").fits_trained)
    assert trained == [1, 0, 1]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": Line, "shape": (1, -1)}, r"it returned \(1, 2\)"),
        ({"name": Line, "fancey": True}, "Did you mean fancy"),
        ({"name": Line, "shape": (7, 7)}, r"test_plugins.py, line \d+"),
        ("sklearn.linear_model.Rigde", "cannot be imported"),
        ("json.JSONDecoder", "is not a model"),
        ("sargan", "Did you mean sar-gan"),
    ],
)
def test_mistakes_name_the_cure(model, message):
    with pytest.raises(tc.TidecastError, match=message):
        backtest(model)


def saved(**settings):
    return {"data": {"bars": BARS}, "model": {"name": "saved", "path": "model.safetensors", **settings}}


@pytest.mark.parametrize("name", ["gru-attention", "ensemble"])
def test_a_saved_model_is_the_walk_forwards_fit_and_starts_after_its_last_date(name):
    assert "up to 2017-06-30" in run(f"train --set model.name={name} --set data.end=2017-06-30").output
    expected = tc.backtest("config.toml", overrides=[f"model.name={name}", "training.test_start=2017-07-01"])
    pd.testing.assert_frame_equal(tc.backtest(saved(), out="run").forecasts, expected.forecasts)
    pd.testing.assert_frame_equal(tc.backtest("run/config.toml").forecasts, expected.forecasts)
    for override in ("training.test_start=2017-06-30", "data.end=2017-06-30"):
        with pytest.raises(tc.TidecastError, match="learnt from bars up to 2017-06-30"):
            tc.backtest(saved(), overrides=[override])
    assert "never overwritten" in run("train").output


def test_a_fit_for_the_first_bar_sees_no_bars():
    panel, training = panel_of(BARS[:50]), tc.Training()
    assert not fit_on_all(panel, tc.Naive(), training, end=0).forecast(panel, training).scores.any()
    with pytest.raises(tc.TidecastError, match="nothing to learn from"):
        fit_on_all(panel, tc.Ridge(), training, end=0)


def test_a_saved_model_runs_code_only_on_trust():
    run("train --set model.name=examples/carry_over.py:CarryOver --set data.end=2017-06-30")
    with pytest.raises(tc.TidecastError, match=r"would run .*carry_over\.py"):
        tc.backtest(saved())
    assert tc.backtest(saved(trust=True)).summary["rank_ic"] > 0.1


def test_a_file_that_is_no_saved_model_or_a_later_one_is_refused():
    torch.save(Line(7), "model.safetensors")
    with pytest.raises(tc.TidecastError, match="cannot be read as a saved model"):
        tc.backtest(saved())
    safetensors.numpy.save_file({}, "model.safetensors", {"tidecast": json.dumps({"format_version": 99})})
    with pytest.raises(tc.TidecastError, match="later Tidecast"):
        tc.backtest(saved())


def test_a_fit_is_known_by_the_code_in_memory_and_not_only_on_disk(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    source = "LAG = 1\nclass Net:\n    def forward(self, x): return x[LAG] * {}\n"
    (tmp_path / "edited.py").write_text(source.format(2))
    module = importlib.import_module("edited")
    (tmp_path / "edited.py").write_text(source.format(3))
    stale = fingerprint(module.Net, module.Net)
    fresh = fingerprint(importlib.reload(module).Net, module.Net)
    assert fingerprint(importlib.reload(module).Net, module.Net) == fresh != stale
    module.LAG = 2
    assert fingerprint(module.Net, module.Net) != fresh
    del sys.modules["edited"]


class Attending(nn.Module):
    def __init__(self, features, batch_first):
        super().__init__()
        self.attention, self.head = nn.MultiheadAttention(features, 1, batch_first=batch_first), nn.Linear(features, 1)

    def forward(self, windows):
        return self.head(self.attention(windows, windows, windows)[0][:, -1])


def test_what_reaches_across_its_batch_is_refused():
    assert backtest({"name": Attending, "batch_first": True, "window": 2}).fits_trained == 1
    centring = make_pipeline(FunctionTransformer(lambda x: x - x.mean(axis=0)), Ridge())
    for model in ({"name": Attending, "batch_first": False, "window": 2}, centring):
        with pytest.raises(tc.TidecastError, match="could see the future"):
            backtest(model)
