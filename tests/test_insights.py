"""What a network tells the report of its training."""

import numpy as np
import pytest
import torch
from helpers import examples_of

from tidecast import Training
from tidecast.models.recurrent import GruAttention


def test_the_curves_show_the_epoch_that_was_kept():
    model, examples = GruAttention(window=5), examples_of(600)
    fit = model.fit(examples, Training(epochs=12, patience=2, device="cpu"), 0)
    earlier, later = examples.split(0.2)
    kept = np.mean((model.predict(fit.weights, later.windows) - later.labels) ** 2) / np.mean(later.labels**2)
    training, validation = fit.insights["training_error"], fit.insights["validation_error"]
    assert validation.min() == pytest.approx(kept)
    assert len(training) == len(validation) == fit.training_windows / len(earlier)
    assert training[-1] < training[0] / 2
    assert "validation_error" not in model.fit(examples, Training(epochs=1, patience=0, device="cpu"), 0).insights


def test_the_attention_shown_is_that_which_pools_the_states():
    model, examples = GruAttention(window=5), examples_of(100)
    fit = model.fit(examples, Training(epochs=5, device="cpu"), 0)
    shares, weights = model.shares(fit.weights, examples.windows), fit.weights
    assert fit.insights["attention"] == pytest.approx(shares.mean(axis=0))

    objective = model.objective(3)
    objective.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    states = objective.net.cell(objective.net.entry(torch.from_numpy(examples.windows.batch())))[0].detach().numpy()
    forecasts = np.einsum("wt,wth->wh", shares, states) @ weights["net.head.weight"][0] + weights["net.head.bias"]
    assert forecasts == pytest.approx(model.predict(weights, examples.windows), abs=1e-4)
