"""These need only the models' own packages. Run them with: pytest --noconftest tests/test_gpu.py"""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tidecast.models.adversarial import Gan, SarGan
from tidecast.models.cognitive_maps import BpnnHfcm, Hfcm
from tidecast.models.contract import Examples, Windows
from tidecast.models.feedforward import Cnn, Mlp
from tidecast.models.recurrent import CnnLstm, GruAttention, Rnn
from tidecast.models.settings import Training

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]

TABLE = np.random.default_rng(0).standard_normal((1030, 4), np.float32)
ENDS = np.arange(1000) + 20  # the last batch is short
NETS = [GruAttention(), Rnn(layers=2), CnnLstm(), Mlp(), Cnn(), Gan(dropout=0), SarGan(window=4, dropout=0)]
SHORT = Training(epochs=3, patience=0)


def examples(model, device):
    return Examples(Windows(TABLE, ENDS, model.window, device), TABLE[ENDS, 0], np.arange(1000), gap=2)


@pytest.mark.parametrize("model", NETS, ids=lambda model: model.name)
def test_replayed_steps_of_several_seeds_follow_the_cpu(model):
    windows = examples(model, "cpu").windows
    for seed, fit in enumerate(model.fit_together(examples(model, "cuda"), SHORT, [0, 1, 2])):
        expected = model.predict(model.fit(examples(model, "cpu"), SHORT, seed).weights, windows)
        np.testing.assert_allclose(model.predict(fit.weights, windows), expected, atol=0.02)


@pytest.mark.parametrize("model", [*NETS, SarGan(), Hfcm(), BpnnHfcm()], ids=lambda model: model.name)
def test_a_model_trained_on_a_gpu_learns_and_gives_the_same_scores_on_a_cpu(model):
    lessons = examples(model, "cuda")
    weights = model.fit(lessons, Training(epochs=10), 0).weights
    scores = model.predict(weights, lessons.windows)
    assert np.corrcoef(scores, lessons.labels)[0, 1] > 0.8
    np.testing.assert_allclose(model.predict(weights, replace(lessons.windows, device="cpu")), scores, atol=1e-4)
