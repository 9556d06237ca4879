"""Decides whether the kernels may stand in for a module: only if, when tried, they give what torch gives."""

from typing import Any

import numpy as np
import torch

from tidecast.models.contract import Windows
from tidecast.models.kernels.learner import KernelLearner
from tidecast.models.kernels.program import Program
from tidecast.models.kernels.tracer import trace
from tidecast.models.nets.torch_learner import seeded, weights_of

TRIAL_BATCH = 5


def trial_windows(net: Any, features: int) -> Windows:
    table = np.random.default_rng(0).standard_normal((net.window + TRIAL_BATCH, features), np.float32)
    return Windows(table, net.window + np.arange(TRIAL_BATCH), net.window)


def compile_net(net: Any, features: int) -> Program | None:
    windows = trial_windows(net, features)
    with seeded(0):
        objective, before = net.objective(features), torch.get_rng_state()
        try:
            program = trace(objective, net.window, features)
        except Exception:
            # Row numbers can upset a module in any way at all. If it is at fault itself, torch will say so.
            return None
        if not torch.equal(before, torch.get_rng_state()):
            return None  # its random numbers would have become constants
        with torch.no_grad():
            expected = objective.eval().forecast(torch.from_numpy(windows.batch())).numpy()
    (found,) = KernelLearner(program, weights_of(objective)).predict(windows)
    return program if np.allclose(found, expected, rtol=1e-4, atol=1e-3 * expected.std() + 2e-5) else None


def draws(net: Any, features: int) -> bool:
    """Whether the module takes random numbers in training."""
    with seeded(0):
        objective, before = net.objective(features), torch.get_rng_state()
        objective.train().forecast(torch.from_numpy(trial_windows(net, features).batch()))
        return not torch.equal(before, torch.get_rng_state())
