import json

import backtrader as bt
import numpy as np
import pandas as pd
import pytest
from helpers import random_walk
from typer.testing import CliRunner

import tidecast
from tidecast.cli import app
from tidecast.models import features
from tidecast.models.fitting import Fitter

BARS = random_walk(0, 700, symbol="AAPL")
CLOSE = BARS["close"]
AHEAD = (BARS["open"].shift(-2) / BARS["open"].shift(-1) - 1).fillna(0).set_axis(BARS["date"])


def audited(bars=BARS, **sections):
    config = {"data": {"bars": bars, "market": "plain"}, "model": {"name": "ridge", "window": 2}}
    return tidecast.audit(config | {"training": {"test_start": "2016-01-04", "refit": "never"}} | sections, cuts=2)


def blamed(found):
    assert not found.passed
    return found.failures[0].name, found.failures[0].detail


def centred(close):
    return close.rolling(11, center=True, min_periods=1).mean()


def scaled(close):
    return (close - close.mean()) / close.std()


def min_max(close):
    return (close - close.min()) / np.ptp(close)


def fourier(close):
    return pd.Series(np.fft.irfft(np.fft.rfft(close)[:6], len(close)), close.index)


leaks = pytest.mark.parametrize("leak", [centred, scaled, min_max, fourier])


@leaks
def test_a_leaking_function(leak):
    def mine(bars):
        return leak(bars["close"])

    name, detail = blamed(audited(model={"name": "ridge", "features": ["returns", mine]}))
    assert (name, detail[:32]) == ("features", "The feature mine sees the future")


@leaks
def test_a_leaking_built_in_feature(leak, monkeypatch):
    monkeypatch.setitem(
        features.FEATURES,
        "planted",
        lambda history: leak(pd.Series(history.close)).to_numpy() if len(history.close) else history.close,
    )
    name, detail = blamed(audited(model={"name": "ridge", "window": 2, "features": ["returns", "planted"]}))
    assert name == "features"
    assert detail.startswith("The feature planted of AAPL on 201")


@leaks
def test_a_leaking_column(leak):
    name, detail = blamed(audited(BARS.assign(mine=leak(CLOSE)), model={"name": "ridge", "features": ["mine"]}))
    assert (name, detail[:27]) == ("your columns", "The column mine looks ahead")


class Centring(tidecast.Model):
    window: int = 1

    def fit(self, examples, training, seed):
        return tidecast.Fit()

    def predict(self, weights, windows):
        last = windows.batch()[:, -1, 0]
        return 0.1 * (last - last.mean())


class Peeping(Centring):
    def predict(self, weights, windows):
        return 0.1 * windows.features[np.minimum(windows.ends + 1, len(windows.features) - 1), 0]


class Sly(Centring):
    """It reaches across only those batches that are longer than any that a fit is tried on."""

    def predict(self, weights, windows):
        last = windows.batch()[:, -1, 0]
        return 0.1 * (last - last.mean() * (len(last) > 256))


@pytest.mark.parametrize("model", [Centring, Peeping])
def test_a_model_that_reads_later_windows_is_refused_by_a_backtest(model):
    with pytest.raises(tidecast.TidecastError, match="could see the future"):
        tidecast.backtest({"data": {"bars": BARS}, "model": model})


def test_a_leaking_model():
    name, detail = blamed(audited(model=Sly))
    assert name == "forecasts"
    assert "on 2016-01-04 changes when the bars after 2016-01-04 are altered" in detail


def test_leaking_scores():
    noisy = AHEAD.to_numpy() + np.random.default_rng(0).normal(0, 0.03, len(BARS))
    assert blamed(audited(model=tidecast.Scores(path=BARS.assign(score=noisy))))[0] == "accuracy"


def test_what_no_rerun_could_change_is_not_called_a_pass():
    found = audited(model=tidecast.Scores(path=BARS.assign(score=-CLOSE)))
    assert found.headline == "No leak found, in 1 check. Not checked: forecasts, orders, shuffled labels."


class Peeking(bt.Strategy):
    def next(self):
        closes = self.broker.panel.close[len(self) - 1 :, 0]
        if len(closes) > 1 and closes[1] > closes[0]:
            self.buy(size=1, price=self.data.close[0] / 2, exectype=bt.Order.Limit)


def reading(forecasts, holdings, state):
    return [0.9 * (AHEAD[state.date] > 0)]


class Reading(bt.Strategy):
    def next(self):
        self.order_target_size(target=10 * int(AHEAD[str(self.data.datetime.date())] > 0))


def gambling(forecasts, holdings, state):
    return np.random.default_rng().random(1)


@pytest.mark.parametrize(
    ("strategy", "check", "words"),
    [
        (Peeking, "orders", "an order to buy 1 AAPL"),
        (reading, "timing", "looks ahead"),
        (Reading, "timing", "looks ahead"),
        (gambling, "orders", "simply run again"),
    ],
)
def test_a_leaking_strategy(strategy, check, words):
    name, detail = blamed(audited(strategy=strategy))
    assert name == check
    assert words in detail


def headlines(late):
    """On each day's move, dated `late` days after it."""
    moves = (CLOSE / BARS["open"] - 1).shift(late).dropna()[::3]
    texts = [f"Story {number} of the day" for number in moves.index]
    known = BARS["date"][moves.index].dt.tz_localize("UTC") + pd.Timedelta(hours=10)
    return pd.DataFrame({"known_at": known, "symbol": "AAPL", "text": texts, "score": np.sign(moves)})


def test_headlines_dated_too_early():
    assert blamed(audited(news={"files": headlines(0)}))[0] == "headlines"
    assert audited(news={"files": headlines(1)}).passed


def test_training_on_the_test_period_shows_on_shuffled_labels(monkeypatch):
    fit = Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, first, seeds: fit(self, len(BARS), seeds))
    assert "shuffled labels" in [check.name for check in audited(model=tidecast.Ridge(window=40, alpha=1)).failures]


class Leaving(bt.Strategy):
    def __init__(self):
        self.average = bt.ind.SMA(period=10)

    def next(self):
        staying = self.data.close[0] > self.average[0] and len(self) < self.data.buflen() - 1
        self.order_target_percent(target=0.9 * staying)


def smoothing(forecasts, holdings, state):
    state.memory[:] = 0.5 * (state.memory + np.nan_to_num(forecasts))
    return np.where(forecasts > state.memory, 0.9, 0)


def stretch(bars):
    return bars["close"] / bars["close"].rolling(20).mean()


@pytest.mark.parametrize("strategy", ["threshold", smoothing, Leaving])
def test_an_honest_config_with_a_strong_edge_passes(strategy):
    bars = random_walk(1, 700, 0.4, "AAPL")
    bars = bars.assign(average=bars["close"].rolling(11).mean(), move=bars["close"].pct_change())
    model = {"name": "ridge", "window": 2, "features": ["returns", "average", "move", stretch]}
    found = audited(bars, model=model, strategy=strategy)
    assert {check.result for check in found.checks} == {"pass"}, found.checks


def test_the_command_passes_a_market_with_news_and_fails_a_leak(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    market = tidecast.simulate(10, 400)
    market.bars.to_csv("bars.csv", index=False)
    market.headlines.assign(score=np.where(market.headlines["text"].str.contains("raises|wins|buy"), 1, -1)).to_csv(
        "news.csv"
    )
    (tmp_path / "mine.py").write_text("def lead(bars):\n    return bars['close'].shift(-1)\n")
    (tmp_path / "config.toml").write_text(
        '[data]\nbars = "bars.csv"\n[news]\nfiles = "news.csv"\n[model]\nname = "ridge"\n'
        '[training]\ntest_start = 2015-12-01\n[strategy]\nname = "top-k"\nk = 3\n'
    )
    honest = CliRunner().invoke(app, ["audit", "--out", "honest", "--cuts", "2"])
    assert honest.exit_code == 0, honest.output
    assert set(pd.read_csv("honest/checks.csv")["result"]) == {"pass"}
    leaky = CliRunner().invoke(app, ["audit", "--out", "leaky", "--set", "model.features=mine.py:lead"])
    assert (leaky.exit_code, json.loads((tmp_path / "leaky/summary.json").read_text())["passed"]) == (1, False)
    assert "The feature lead sees the future" in leaky.output
