import numpy as np
import pytest
import torch
from helpers import examples_of, panel_of, random_walk
from hypothesis import given
from hypothesis import strategies as st

import tidecast as tc
from tidecast.models.swarm import fly, kernel_fitness, search, torch_fitness
from tidecast.models.walkforward import walk_forward


@given(st.integers(1, 300), st.integers(1, 20), st.sampled_from([0.5, 5]), st.booleans())
def test_the_kernels_fitness_equals_torch(rows, width, steepness, is_sigmoid):
    random = np.random.default_rng(rows)
    inputs, targets, particles = (
        random.uniform(-1, 1, size).astype("f4") for size in ((rows, width), rows, (7, width))
    )
    expected = torch_fitness(torch.tensor(inputs), torch.tensor(targets), steepness, is_sigmoid)(
        torch.tensor(particles)
    )
    found = kernel_fitness(inputs, targets, steepness, is_sigmoid)(particles)
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("progress", "inertia", "own", "social"), [(0, 0.9, 2.5, 0.5), (1, 0.4, 0.5, 2.5)])
def test_one_flight_by_hand(progress, inertia, own, social):
    position, velocity = np.array([[0.1], [0.9]], "f4"), np.array([[0.1], [0.3]], "f4")
    best, best_loss = np.array([[0.2], [0.0]], "f4"), np.array([3, 4], "f4")
    fly(
        position, velocity, best, best_loss, np.array([5, 1], "f4"), 0.5, np.full((2, 2, 1), 0.1, "f4"), float(progress)
    )
    assert best_loss == pytest.approx([3, 1 + 0.5 * 0.81])
    assert position[:, 0] == pytest.approx([0.1 + inertia * 0.1 + own * 0.01 + social * 0.08, 1])


@pytest.mark.parametrize("put", [None, torch.as_tensor])
def test_the_swarm_finds_planted_weights_and_stays_in_bounds(put):
    inputs = np.random.default_rng(0).uniform(-1, 1, (400, 4)).astype("f4")

    def found(weights):
        targets = np.tanh(inputs @ np.array(weights, "f4"))
        fitness = (
            torch_fitness(put(inputs), put(targets), 1, False) if put else kernel_fitness(inputs, targets, 1, False)
        )
        return search(fitness, (30, 4), 150, 0, 0, put)

    assert found([0.5, -0.3, 0, 0.8]) == pytest.approx([0.5, -0.3, 0, 0.8], abs=0.01)
    assert found([3, 0, 0, 0])[0] == 1


def test_a_maps_next_state_by_hand():
    model = tc.Hfcm(scaler="min-max", activation="sigmoid", steepness=2)
    windows = tc.Windows(np.array([[9, 9], [0.1, 0.2], [0.3, 0.4]], "f4"), np.array([2]), 3)
    total = 0.1 * 1 + 0.2 * -1 + 0.3 * 0.5 + 0.4 * 0.25 + 0.1
    weights = {"nodes": np.array([[1, -1, 0.5, 0.25, 0.1]], "f4")}
    assert model.predict(weights, windows) == pytest.approx([1 / (1 + np.exp(-2 * total))])


def test_only_the_second_order_sees_the_bar_before_last():
    examples = examples_of(500)  # the label is half from each
    first, second = (
        np.var(model.predict(model.fit(examples, tc.Training(), 0).weights, examples.windows) - examples.labels)
        for model in (tc.Fcm(), tc.Hfcm())
    )
    assert (first, second) == pytest.approx((1, 0), abs=0.2)


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
def test_a_map_on_min_max_scales_can_forecast_a_fall(activation):
    model = tc.Fcm(scaler="min-max", activation=activation, features="return_1")
    scores = walk_forward(panel_of(random_walk(0, carry=0.3)), model, tc.Training(seeds=1)).scores
    assert np.mean(scores[~np.isnan(scores)] < 0) == pytest.approx(0.5, abs=0.15)
    with pytest.raises(ValueError, match="learns only returns"):
        tc.Fcm(scaler="min-max", label="rank")
