"""The compiled GRU against the torch module that defines it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tidecast.models.nets.gru_module import GruAttentionModule
from tidecast.models.nets.kernel_learner import KernelLearner, under_torch_names

from tidecast import Training
from tidecast.models.contract import Windows
from tidecast.models.nets import gru_kernel
from tidecast.models.nets.torch_learner import TorchLearner, seeded, weights_of


def problem(count, length=20, features=7, hidden=10, scale=1):
    random = np.random.default_rng(count)
    table = (scale * random.standard_normal((300, features))).astype("f4")
    windows = Windows(table, random.integers(length - 1, 300, count), length)
    module = seeded(lambda: GruAttentionModule(features, hidden, recency=count % 3), count)
    return module, windows, random.standard_normal(count).astype("f4")


@given(st.integers(1, 130), st.integers(1, 30), st.integers(1, 9), st.integers(1, 40), st.sampled_from([1, 5, 30]))
def test_outputs_and_gradients_equal_torch(count, length, features, hidden, scale):
    module, windows, labels = problem(count, length, features, hidden, scale)
    learner = KernelLearner(weights_of(module), module.recency)
    output = module.double()(torch.from_numpy(windows.batch()).double())
    torch.nn.functional.mse_loss(output, torch.from_numpy(labels).double()).backward()

    np.testing.assert_allclose(learner.predict(windows), output.detach(), atol=2e-5)
    learner.learn(windows, labels, Training(batch_size=count))
    grads = under_torch_names(learner.grads)
    for name, parameter in module.named_parameters():
        tolerance = 3e-4 * float(parameter.grad.abs().max()) + 2e-6
        np.testing.assert_allclose(grads[name], parameter.grad, atol=tolerance, err_msg=name)


def test_training_follows_torch_step_for_step():
    module, windows, labels = problem(1000)  # the last batch is short
    ours, theirs = KernelLearner(weights_of(module), module.recency), TorchLearner(module, windows.features, "cpu")
    before = ours.predict(windows)
    for learner in (ours, theirs) * 3:
        learner.learn(windows, labels, Training(learning_rate=0.003))
    assert np.abs(ours.predict(windows) - before).max() > 0.01
    np.testing.assert_allclose(ours.predict(windows), theirs.predict(windows), atol=1e-4)


def test_trained_weights_load_into_the_module():
    module, windows, labels = problem(200)
    learner = KernelLearner(weights_of(module), module.recency)
    learner.learn(windows, labels, Training())
    module.load_state_dict({name: torch.from_numpy(weights) for name, weights in learner.weights().items()})
    np.testing.assert_allclose(module(torch.from_numpy(windows.batch())).detach(), learner.predict(windows), atol=1e-5)


@pytest.mark.parametrize("x", [*np.linspace(-8, 8, 17), 0.01, 6.29, 1e30, -np.inf])
def test_tanh(x):
    assert gru_kernel.tanh(np.float32(x)) == pytest.approx(np.tanh(x), abs=1e-5)


def test_seeding_leaves_the_users_generator_alone():
    state = torch.get_rng_state()
    problem(3)
    assert torch.equal(state, torch.get_rng_state())
