"""The compiled kernels against the torch modules that define the networks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import tidecast as tc
from tidecast.models.contract import Examples, Windows
from tidecast.models.kernels.learner import KernelLearner
from tidecast.models.kernels.machine import Lesson, find_slopes
from tidecast.models.nets.compiling import compile_net
from tidecast.models.nets.torch_learner import TorchLearner, seeded, weights_of
from tidecast.models.plugins import TorchModule

RECURRENT = [tc.Rnn, tc.Lstm, tc.Gru, tc.RnnAttention, tc.LstmAttention, tc.GruAttention, tc.CnnLstm, tc.CnnGru]
OTHERS = [
    tc.Mlp(loss="mae"),
    tc.Bpnn(),
    tc.Cnn(window=8),
    tc.Cnn(window=6, blocks=2),
    tc.Cnn(window=6, square=3),
    tc.Gan(hidden=12, dropout=0),
    tc.SarGan(hidden=10, dropout=0),
    tc.SarGan(hidden=8, window=5, dropout=0),
]


def problem(model, count, features=7, scale=1):
    random = np.random.default_rng(count)
    table = (scale * random.standard_normal((300, features))).astype("f4")
    windows = Windows(table, random.integers(model.window - 1, 300, count), model.window)
    with seeded(count):
        objective = model.objective(features)
    return objective, Examples(windows, random.standard_normal(count).astype("f4"), np.arange(count), 1)


def check_against_torch(model, count, features=7, scale=1):
    objective, examples = problem(model, count, features, scale)
    windows, program, weights = examples.windows, compile_net(model, features), weights_of(objective)
    assert program is not None
    forecast, losses = objective.double()(*(torch.from_numpy(a).double() for a in (windows.batch(), examples.labels)))
    np.testing.assert_allclose(KernelLearner(program, weights).predict(windows)[0], forecast.detach(), atol=3e-5)

    names = {id(weight): name for name, weight in objective.named_parameters()}
    learner = KernelLearner(program, weights)
    for turn, player in enumerate(objective.players()):
        batch = windows.features, windows.length, windows.ends, examples.labels
        loss = find_slopes(program, learner.memory, *batch, turn, 0)
        assert loss == pytest.approx(losses[turn].mean().item(), rel=1e-4, abs=1e-5)
        slopes = learner.by_name(learner.memory.slopes, 0 * learner.flat)
        for weight, grad in zip(
            player, torch.autograd.grad(losses[turn].mean(), player, retain_graph=True), strict=True
        ):
            tolerance = 5e-4 * float(grad.abs().max()) + 3e-6
            np.testing.assert_allclose(slopes[names[id(weight)]], grad, atol=tolerance, err_msg=names[id(weight)])


@pytest.mark.parametrize("model", [kind(layers=2) for kind in RECURRENT] + OTHERS, ids=lambda model: model.name)
@pytest.mark.parametrize("count", [37, 150])
def test_outputs_and_gradients_equal_torch(model, count):
    check_against_torch(model, count)


@given(
    st.sampled_from(RECURRENT),
    st.fixed_dictionaries({"window": st.integers(1, 25), "hidden": st.integers(1, 40), "layers": st.integers(1, 3)}),
    st.integers(1, 130),
    st.integers(1, 9),
    st.sampled_from([1, 5, 30]),
)
def test_at_any_size(kind, settings, count, features, scale):
    check_against_torch(kind(**settings), count, features, scale)


@pytest.mark.parametrize(
    "model",
    [tc.GruAttention(), tc.Lstm(loss="rmse", l2=0.001), tc.Gan(hidden=8, dropout=0, adversarial=1, loss="mse")],
    ids=lambda model: model.name,
)
def test_training_follows_torch_step_for_step(model):
    objective, examples = problem(model, 1000)  # the last batch is short
    ours = KernelLearner(compile_net(model, 7), weights_of(objective))
    theirs = TorchLearner([objective], examples.windows.features, "cpu")
    (before,) = ours.predict(examples.windows)
    for learner in (ours, theirs) * 3:
        learner.learn(
            examples, [np.arange(1000)], Lesson(64, 0.003, np.array(objective.decays, float), model.loss == "rmse")
        )
    assert np.abs(ours.predict(examples.windows) - before).max() > 0.01
    np.testing.assert_allclose(ours.predict(examples.windows), theirs.predict(examples.windows), atol=2e-4)
    for name, weights in theirs.weights(0).items():  # a discriminator's too
        np.testing.assert_allclose(ours.weights()[name], weights, atol=1e-3, err_msg=name)


def test_dropout_drops_its_share_in_training_and_nothing_after():
    model = TorchModule(maker=lambda features: nn.Sequential(nn.Flatten(), nn.Dropout(0.25), nn.Linear(1, 1)), window=1)
    program = compile_net(model, 1)
    learner = KernelLearner(program, {"net.2.weight": np.ones((1, 1)), "net.2.bias": np.zeros(1)})
    windows = Windows(np.ones((1, 1), "f4"), np.zeros(20_000, np.int64), 1)
    loss = find_slopes(program, learner.memory, windows.features, 1, windows.ends, np.zeros(20_000, "f4"), 0, 5)
    assert loss == pytest.approx(0.75 * (1 / 0.75) ** 2, rel=0.02)
    assert set(learner.predict(windows)[0]) == {1}


class Odd(nn.Module):
    def __init__(self, features, twist):
        super().__init__()
        self.twist, self.first, self.last = twist, nn.Linear(features, 4), nn.Linear(4, 1)

    def forward(self, windows):
        return self.last(self.twist(self.first(windows[:, -1]), self.training))


@pytest.mark.parametrize(
    "twist",
    [
        lambda x, _: x - x.mean(dim=0),
        lambda x, _: x if x.sum() > 0 else -x,
        lambda x, _: x + 0.001 * torch.randn(4),
        lambda x, _: x + x.detach(),
        lambda x, _: x.sin(),
        lambda x, training: 2 * x if training else x,
    ],
)
def test_no_kernel_stands_in_for_what_it_would_get_wrong(twist):
    assert compile_net(TorchModule(maker=Odd, parameters={"twist": lambda x, _: x.tanh()}), 3) is not None
    assert compile_net(TorchModule(maker=Odd, parameters={"twist": twist}), 3) is None


def test_seeding_leaves_the_users_generator_alone():
    state = torch.get_rng_state()
    model = tc.SarGan(hidden=4)
    model.fit(problem(model, 30)[1], tc.Training(epochs=1), 0)
    assert torch.equal(state, torch.get_rng_state())
