import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn.linear_model
from helpers import NAN, A, B, bars, examples_of, panel_of, random_walk
from threadpoolctl import threadpool_limits

from tidecast import Ensemble, GruAttention, Naive, Ridge, Threshold, TidecastError, Training, backtest, simulate
from tidecast.models.dataset import build_dataset, lookback
from tidecast.models.features import SETS
from tidecast.models.fitting import fitter_for
from tidecast.models.nets.trainer import train
from tidecast.models.scaling import fit_scaler
from tidecast.models.schedule import plan_folds
from tidecast.models.walkforward import walk_forward


def test_a_scaler_knows_only_its_training_data():
    scaler = fit_scaler(np.array([10, 11, 12]), "min-max")
    assert scaler.scale(np.array([10, 11, 12, 20])).tolist() == [0, 0.5, 1, 5]


def test_features_by_hand():
    frame = bars([10, 5.5], open=[10, 5.2], high=[10, 5.6], low=[10, 5.1], volume=[100, 400], pre_close=[10, 5])
    expected = np.log([1.1, 1.1, 1.1, 5.5 / 5.2, 5.6 / 5.5, 5.5 / 5.1, 2])
    assert build_dataset(panel_of(frame), 1, SETS["returns"]).features[1] == pytest.approx(expected)


def test_what_follows_the_fourth_bar_changes_nothing_in_the_first_four():
    history = [19, 21, 20, 22, 19, 20, 21, 19]
    config = {"training": {"test_start": "2024-01-18"}, "strategy": Threshold(threshold=-1)}
    features, results = [], []
    for future in ([30, 30], [12, 12]):
        frame = bars([*history, 20, 20, 21, 21, *future], "X_1")
        features.append(build_dataset(panel_of(frame), 1, SETS["returns"]).features[:12])
        results.append(backtest({"data": {"bars": frame}, "model": Ridge(window=2, alpha=1), **config}))
    np.testing.assert_array_equal(*features)
    pd.testing.assert_frame_equal(*(result.forecasts[:4] for result in results), check_exact=True)
    orders = [result.orders[result.orders["date"] <= "2024-01-23"] for result in results]
    assert len(orders[0])
    pd.testing.assert_frame_equal(*orders)


@pytest.mark.parametrize(("horizon", "last_row"), [(1, 8), (3, 6)])
def test_a_row_trains_only_once_its_label_is_known(horizon, last_row):
    panel = panel_of(random_walk(0, days=14).assign(date=pd.date_range("2024-01-22", periods=14)))
    training = Training(test_start="2024-01-29", refit="monthly", horizon=horizon)
    walk, refit = fitter_for(panel, Ridge(window=1), training), plan_folds(panel.dates, training)[1]
    assert refit.first == 10  # 1 February: after day 10
    assert walk.dataset.days[walk.training_rows(refit.first)].max() + 1 == last_row
    assert np.isfinite(walk_forward(panel, Ridge(window=1), training).scores[8:10]).all()


def test_a_trade_that_could_not_be_entered_is_no_label():
    frame = bars([10, 11, 11.2, 11.2, 11.5, 11.6, 11.8], volume=[1, 1, 1, 0, 1, 1, 1])
    labels = build_dataset(panel_of(frame), 1, SETS["returns"]).labels
    assert labels == pytest.approx([NAN, NAN, NAN, 11.8 / 11.6 - 1, NAN, NAN], nan_ok=True)


def test_a_window_holds_one_symbols_traded_bars():
    frame = pd.concat([bars([10] * 5, A, volume=[1, 0, 1, 1, 1]), bars([20] * 3, B, "2024-01-10")])
    walk = fitter_for(panel_of(frame), Ridge(window=3), Training())
    data = walk.dataset
    assert list(zip(data.days[walk.usable], data.columns[walk.usable], strict=True)) == [(3, 0), (4, 0), (4, 1)]


@pytest.mark.parametrize(
    ("refit", "starts"),
    [
        ("never", ["2017-11-15"]),
        ("yearly", ["2017-11-15", "2018-01-01"]),
        ("quarterly", ["2017-11-15", "2018-01-01", "2018-04-02"]),
        ("monthly", ["2017-11-15", "2017-12-01", "2018-01-01", "2018-02-01", "2018-03-01", "2018-04-02"]),
    ],
)
def test_refits_hang_on_the_calendar(refit, starts):
    dates = pd.bdate_range("2015-03-09", "2018-04-20").to_numpy("datetime64[D]")
    assert [
        str(dates[fold.first]) for fold in plan_folds(dates, Training(test_start="2017-11-15", refit=refit))
    ] == starts
    assert str(dates[plan_folds(dates, Training(refit=refit))[0].first]) == "2017-03-01"


def test_ridge_equals_scikit_learn():
    examples, model = examples_of(2500), Ridge(window=5, alpha=300)
    flat = examples.windows.batch().reshape(2500, -1).astype(float)
    expected = sklearn.linear_model.Ridge(alpha=300).fit(flat, examples.labels).predict(flat)
    assert model.predict(model.fit(examples, Training(), 0).weights, examples.windows) == pytest.approx(expected)


@pytest.mark.parametrize("model", [Ridge(window=5), GruAttention(window=5), Naive()])
def test_a_forecast_does_not_depend_on_its_batch(model):
    examples = examples_of(150)
    weights = model.fit(examples, Training(epochs=2), 0).weights
    alone = [model.predict(weights, examples.windows[i : i + 1])[0] for i in range(150)]
    assert model.predict(weights, examples.windows).tolist() == alone


@pytest.mark.parametrize("model", [Ridge(window=60), GruAttention(window=60)])
def test_windows_are_never_all_copied(model):
    examples = examples_of(40_000, length=60, features=7)  # 67 MB as copies
    model.fit(examples_of(50, length=60, features=7), Training(epochs=1), 0)
    tracemalloc.start()
    model.fit(examples, Training(epochs=1), 0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


class Scripted:
    """Its validation error in each epoch is given."""

    def __init__(self, errors):
        self.errors, self.epoch, self.trained, self.validated = errors, 0, [], []

    def learn(self, examples, orders, lesson):
        self.epoch, self.trained = self.epoch + 1, examples.windows.ends

    def predict(self, windows):
        self.validated = windows.ends
        return [np.full(len(windows), 100 * self.errors[self.epoch - 1])]

    def weights(self, member):
        return {"epoch": self.epoch}


def test_early_stopping_keeps_the_best_epoch_and_validates_on_later_days():
    learner = Scripted([5, 4, 4.5, 3, 3.5, 3.2, 1])
    (fit,) = train(learner, examples_of(100), Training(patience=2), None, [0])
    assert (fit.weights["epoch"], learner.epoch, fit.training_windows) == (4, 6, 6 * 79)
    assert learner.validated.min() - learner.trained.max() == 2


def test_no_patience_trains_on_everything_to_the_end():
    (fit,) = train(Scripted([1] * 7), examples_of(100), Training(patience=0, epochs=7), None, [0])
    assert (fit.weights["epoch"], fit.training_windows) == (7, 700)


def test_an_ensemble_is_the_mean_of_its_seeds():
    panel = panel_of(random_walk(0))
    singles = [walk_forward(panel, GruAttention(), Training(seeds=1, seed=seed, epochs=2)).scores for seed in (0, 1)]
    assert np.nanmax(np.abs(singles[0] - singles[1])) > 0
    ensemble = walk_forward(panel, GruAttention(), Training(seeds=2, epochs=2))
    np.testing.assert_array_equal(ensemble.scores, (singles[0] + singles[1]) / 2)


def test_what_retrains_and_what_does_not():
    frame = random_walk(0, days=900)  # tested in 2017 and 2018

    def trained(frame, *overrides):
        config = {"data": {"bars": frame}, "training": {"seeds": 1, "epochs": 2}}
        return backtest(config, overrides=overrides).fits_trained

    assert trained(frame[:780]) == 1
    assert trained(frame[:781]) == 1  # the first day of 2018
    assert trained(pd.concat([frame, bars([5] * 50, "LATE_1", "2018-02-01")])) == 0
    assert trained(frame, "account.commission=0.01", "strategy.threshold=0.001", "training.workers=1") == 0
    assert trained(frame, "model.window=10") == 2
    assert trained(frame, "training.learning_rate=0.01") == 2
    assert trained(frame.assign(close=frame["close"].mask(frame.index == 600, frame["close"] + 0.01))) == 1


def test_a_symbol_that_lacks_a_feature_does_not_retrain_each_day():
    frame = pd.concat([bars([10, 11] * 20, A, pe=np.arange(40)), bars([20] * 40, B)])
    model, training = Ridge(window=1, features="pe"), Training(test_start="2024-02-15")
    panels = (panel_of(frame[frame.index < days], columns=["pe"]) for days in (39, 40))
    assert [walk_forward(panel, model, training).trained for panel in panels] == [1, 0]


def test_a_damaged_fit_is_made_again(cold_cache):
    folder, panel = cold_cache(), panel_of(random_walk(0))
    first, cached = (walk_forward(panel, Ridge(), Training()) for _ in range(2))
    (stored,) = folder.rglob("*.safetensors")
    stored.write_bytes(stored.read_bytes()[:-20])
    again = walk_forward(panel, Ridge(), Training())
    assert (first.trained, cached.trained, again.trained) == (1, 0, 1)
    np.testing.assert_array_equal(first.scores, cached.scores)
    np.testing.assert_array_equal(first.scores, again.scores)


@pytest.mark.parametrize("model", [GruAttention(), Ridge()])
def test_workers_and_row_order_change_nothing(model, cold_cache):
    frame = simulate(6, 800).bars
    one = walk_forward(panel_of(frame), model, Training(workers=1, epochs=3))
    cold_cache()
    many = walk_forward(panel_of(frame[::-1]), model, Training(workers=4, epochs=3))
    np.testing.assert_array_equal(one.by_seed, many.by_seed)


@pytest.mark.parametrize(
    ("has_gpu", "device", "expected"),
    [(True, "auto", "cuda"), (True, "cpu", "cpu"), (True, "cuda", "cuda"), (False, "auto", "cpu")],
)
def test_choice_of_device(has_gpu, device, expected, monkeypatch):
    monkeypatch.setattr("tidecast.models.devices.has_gpu", lambda: has_gpu)
    assert GruAttention().device(Training(device=device)) == expected
    assert Ridge().device(Training(device=device)) == "cpu"


def test_asking_for_a_gpu_that_is_not_there(monkeypatch):
    monkeypatch.setattr("tidecast.models.devices.has_gpu", lambda: False)
    with pytest.raises(TidecastError, match="finds no GPU"):
        GruAttention().device(Training(device="cuda"))


def test_seeds_trained_together_in_torch_are_as_if_trained_alone(monkeypatch):
    """As on a GPU. They stop early at different epochs."""
    model, examples, training = GruAttention(window=5), examples_of(200), Training(patience=1, learning_rate=0.05)
    compiled = [model.fit(examples, training, seed) for seed in (0, 1, 2)]
    monkeypatch.setattr(GruAttention, "program", lambda *_: None)
    with threadpool_limits(1):  # more only wait for each other
        together = model.fit_together(examples, training, [0, 1, 2])
    assert [fit.training_windows for fit in together] == [fit.training_windows for fit in compiled]
    assert len({fit.training_windows for fit in together}) > 1
    for ours, theirs in zip(compiled, together, strict=True):
        np.testing.assert_allclose(*(model.predict(fit.weights, examples.windows) for fit in (ours, theirs)), atol=2e-3)


def trailing(frame, count):
    """Each symbol's last traded bars."""
    return frame.query("volume > 0").groupby("symbol").tail(count)


@pytest.mark.parametrize(
    ("model", "count"),
    [(GruAttention(), 40), (Ridge(features="bar", window=3), 4), (Ridge(features="relative_volume"), 39)],
)
def test_the_lookback_fixes_the_newest_forecast(model, count):
    frame, training = simulate(4, 300).bars.drop(columns="pre_close"), Training(epochs=1)
    weights = fitter_for(panel_of(frame), model, training).fit(250, [0])[0].weights

    def newest(frame):
        fitter = fitter_for(panel := panel_of(frame), model, training)
        return fitter.predict(weights, fitter.between(len(panel.dates) - 1, len(panel.dates))).tolist()

    assert lookback(model) == count
    assert newest(frame) == newest(trailing(frame, count)) != newest(trailing(frame, count - 1))


@pytest.mark.parametrize("features", ["paper-4", "rsi", "my_file.py:mine", "pe", np.log])
def test_some_features_have_no_lookback(features):
    assert lookback(Ensemble(members=[Ridge(), Ridge(features=["returns", features])])) is None
    assert lookback(Ensemble(members=[Ridge(), Ridge(window=30, features=["return_5", "own news"])])) == 40


def test_a_gap_takes_its_own_symbols_last_value():
    frame = pd.concat([bars([10] * 3, A, pe=[1, NAN, 3]), bars([20] * 3, B, pe=[NAN, 5, NAN])])
    data = build_dataset(panel_of(frame, columns=["pe"]), 1, ["pe"])
    assert (data.features.ravel().tolist(), data.ages.tolist()) == ([1, 1, 3, 0, 5, 5], [0, 1, 2, -1, 0, 1])


def test_a_fitter_can_be_pickled():
    fitter = fitter_for(panel_of(random_walk(0)), Ridge(), Training())
    assert pickle.loads(pickle.dumps(fitter)).digest(600) == fitter.digest(600)
