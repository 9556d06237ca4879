"""What holds for every model, and what happens to one that fails."""

import numpy as np
import pytest
from helpers import bars, examples_of, panel_of, random_walk
from torch import nn

import tidecast as tc
from tidecast.models.dataset import build_dataset, columns_for, sources_of
from tidecast.models.nets.torch_learner import seeded
from tidecast.models.selection import choose_features
from tidecast.models.walkforward import walk_forward
from tidecast.workflows.model_choice import MODELS

LEARNERS = [name for name, kind in MODELS.items() if issubclass(kind, tc.Model) and kind.learns]


def failed(model):
    return [check.name for check in tc.check_model(model) if not check.passed]


@pytest.mark.parametrize("name", LEARNERS)
def test_every_model_that_learns_keeps_the_contract(name):
    assert failed(name) == []


class Last(tc.Model):
    window: int = 1
    features: str = "return_1"
    fault: str = ""

    def fit(self, examples, training, seed):
        return tc.Fit({"slope": 0.3 + 0.01 * np.random.default_rng().random(1) * (self.fault == "unseeded")})

    def predict(self, weights, windows):
        last = windows.batch()[:, -1, 0]
        wrong = {"centred": last - last.mean(), "backwards": -last, "constant": 0 * last, "wild": 1e6 * last}
        return weights["slope"] * wrong.get(self.fault, last)


@pytest.mark.parametrize(
    ("fault", "check"), [("unseeded", "repeatable"), ("centred", "causal"), ("backwards", "learns")]
)
def test_the_contract_test_finds_faults(fault, check):
    assert check in failed(Last(fault=fault))


def test_the_contract_test_passes_the_same_model_without_its_faults():
    assert failed(Last()) == []


@pytest.mark.parametrize(
    ("model", "rate", "word"),
    [(Last(fault="constant"), None, "went constant"), (Last(fault="wild"), None, "diverged"), ("mlp", 10, "seed 0")],
)
def test_a_failed_fit_is_named_and_opens_no_positions(model, rate, word):
    training = {"learning_rate": rate, "seeds": 1, "patience": 0, "epochs": 5}
    config = {"data": {"bars": random_walk(0)}, "model": model, "training": training}
    result = tc.backtest(config | {"strategy": tc.Threshold(threshold=-1)})
    assert (result.verdict, len(result.fills)) == ("no-skill", 0)
    assert word in result.summary["failed_fits"][0]
    assert "Fits that failed" in result.report()


def parameters(model, features=7):
    return sum(weight.numel() for weight in model.module(features).parameters())


def test_the_structures_have_the_papers_sizes():
    assert parameters(tc.Mlp()) == 141 * 64 + 65 * 32 + 33 * 16 + 17 * 8 + 9
    convolutions, dense = 64 * (8 + 50 + 141), 64 * (20 + 14 + 1) + 3
    assert parameters(tc.Cnn()) == convolutions + dense
    assert parameters(tc.Cnn(blocks=1)) == 2 * convolutions + dense + 140 * dense
    assert parameters(tc.Cnn(square=5)) == 64 * 26 + 64 * 16 * 3 + 1
    assert parameters(tc.Lstm(layers=2)) == 80 + 2 * 4 * 220 + 11
    assert parameters(tc.GruAttention()) == 80 + 3 * 220 + 110 + 11
    assert parameters(tc.Bpnn(), 4) == 50 + 11
    kinds = [type(layer) for layer in tc.SarGan().module(18).modules()]
    assert (kinds.count(nn.LSTM), sum(issubclass(kind, nn.Conv1d) for kind in kinds)) == (2, 3)


@pytest.mark.parametrize("kind", [tc.Gan, tc.SarGan])
def test_both_players_of_a_gan_learn_and_the_generator_heeds_the_other(kind):
    examples, training = examples_of(300), tc.Training(epochs=2, patience=0)
    with seeded(0):
        start = kind(window=5, hidden=8).objective(3).state_dict()
    heeds, deaf = (kind(window=5, hidden=8, adversarial=a).fit(examples, training, 0).weights for a in (1, 0))
    judge, head = "discriminator.layers.0.weight", next(name for name in heeds if "head" in name)
    assert np.abs(heeds[judge] - start[judge].numpy()).max() > 0.001
    assert np.abs(heeds[head] - deaf[head]).max() > 1e-5


def test_reversal_by_hand():
    panel = panel_of(bars([100, 110, 121, 121, 110], "X_1"))
    scores = walk_forward(panel, tc.Reversal(window=2), tc.Training(test_start="2024-01-10")).scores
    assert scores[2:, 0] == pytest.approx(np.log(1.1) * np.array([-1, -0.5, 0.5]))


def test_an_ensemble_is_the_weighted_mean_of_its_members_and_reuses_their_fits():
    config = {"data": {"bars": random_walk(0)}}
    members = [{"name": "ridge", "window": 3}, "reversal"]
    ridge, reversal = (tc.backtest(config | {"model": member}).forecasts["score"] for member in members)
    result = tc.backtest(config | {"model": {"name": "ensemble", "members": members, "shares": [3, 1]}})
    assert result.forecasts["score"].to_numpy() == pytest.approx((0.75 * ridge + 0.25 * reversal).to_numpy())
    assert result.fits_trained == 0


@pytest.mark.parametrize(("features", "count"), [("paper-4", 4), ("paper-7", 7), ("paper-18", 18)])
def test_the_papers_features_look_only_back(features, count):
    frame, model = tc.simulate(1, 300).bars, tc.Ridge(features=features)
    panels = (panel_of(some, columns=columns_for(model)) for some in (frame, frame[:200]))
    whole, part = (build_dataset(panel, 1, sources_of(model)).features for panel in panels)
    assert whole.shape[1] == count
    np.testing.assert_array_equal(whole[: len(part)], part)


def test_indicators_equal_pandas():
    frame = tc.simulate(1, 200).bars.query("volume > 0").drop(columns="pre_close")
    data = build_dataset(panel_of(frame), 1, ["ma10", "midprice", "bollinger"])
    middle = (frame["high"].rolling(14).max() + frame["low"].rolling(14).min()) / 2
    expected = np.column_stack([frame["close"].rolling(10).mean(), middle, frame["close"].rolling(20).mean()])
    np.testing.assert_allclose(data.features[19:], expected[19:], rtol=1e-6)
    assert data.ages[19] == 0


def test_choice_of_features_keeps_what_tells_and_drops_its_copy():
    random = np.random.default_rng(0)
    table = random.standard_normal((2000, 6)).astype("f4")
    table[:, 5] = table[:, 1] + 0.1 * table[:, 5]
    assert choose_features(table, table[:, 1] - 0.5 * table[:, 3] + random.standard_normal(2000), 2).tolist() == [1, 3]


def test_choice_of_features_is_causal():
    assert failed(tc.Ridge(window=1, select=3, alpha=10)) == []


def test_a_users_own_column_is_read_from_the_file(tmp_path):
    frame = random_walk(0)
    frame.assign(**{"My Hint": frame["open"].pct_change().shift(-2)}).to_csv(tmp_path / "bars.csv", index=False)
    config = {"data": {"bars": tmp_path / "bars.csv"}, "model": tc.Ridge(window=1, features=["My Hint"])}
    assert tc.backtest(config).summary["rank_ic"] > 0.99
    with pytest.raises(tc.TidecastError, match="Did you mean return_1"):
        tc.backtest(config | {"model": tc.Ridge(features="return1")})


@pytest.mark.parametrize(
    "peek",
    [
        lambda bars: bars["close"].rolling(5, center=True).mean(),
        lambda bars: bars["close"] / bars["close"].mean(),
        lambda bars: bars["close"].shift(-1),
        lambda bars: np.fft.irfft(np.fft.rfft(bars["close"])[:20], len(bars)),
    ],
)
def test_a_feature_that_sees_the_future_is_refused(peek):
    with pytest.raises(tc.TidecastError, match="sees the future"):
        tc.backtest({"data": {"bars": random_walk(0)}, "model": tc.Ridge(features=peek)})
