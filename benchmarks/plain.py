"""Training as it is usually written, and the work that the training benchmarks share."""

import time
from collections.abc import Callable, Sequence

import numpy as np
import torch

from tidecast.models.contract import Examples, Weights, Windows
from tidecast.models.nets.net import Net
from tidecast.models.nets.torch_learner import seeded, weights_of
from tidecast.models.settings import Training

HEADER = "model              width  layers  window   plain/s    ours/s  ratio  plain loss  our loss"


def examples_of(count: int, window: int, device: str = "cpu", features: int = 7) -> Examples:
    random = np.random.default_rng(count)
    table = random.standard_normal((count + window, features), np.float32)
    ends = np.arange(count) + window
    labels = 0.6 * table[ends, 0] + 0.6 * np.tanh(table[ends - 2, 1]) + random.normal(0, 0.7, count)
    return Examples(Windows(table, ends, window, device), labels.astype(np.float32), np.arange(count), gap=2)


def plain_loop(model: Net, examples: Examples, training: Training, seed: int) -> Weights:
    """With the windows ready in one tensor on the device and no DataLoader, which favours it."""
    device = examples.windows.device
    with seeded(seed):
        objective = model.objective(examples.windows.width).to(device)
    optimisers = [torch.optim.Adam(weights, model.learning_rate) for weights in objective.players()]
    windows, labels = (torch.from_numpy(array).to(device) for array in (examples.windows.batch(), examples.labels))
    shuffle = np.random.default_rng(seed)

    def step(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()

    for _ in range(training.epochs):
        for batch in torch.from_numpy(shuffle.permutation(len(labels))).to(device).split(training.batch_size):
            x, y = windows[batch], labels[batch]
            if len(optimisers) == 1:
                step(optimisers[0], objective(x, y)[1][0])
                continue
            # A GAN's generator runs once for both turns.
            forecast, judge, softplus = objective.forecast(x), objective.discriminator, torch.nn.functional.softplus
            step(optimisers[0], softplus(-judge(x, y)) + softplus(judge(x, forecast.detach())))
            step(optimisers[1], (forecast - y).abs() + model.adversarial * softplus(-judge(x, forecast)))
    return weights_of(objective)


def best_time(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> tuple[float, object]:
    """Of three runs."""
    seconds = []
    for _ in range(3):
        start, answer = clock(), work()
        seconds.append(clock() - start)
    return min(seconds), answer


def race(model: Net, count: int, epochs: int, device: str = "cpu", seeds: Sequence[int] = (0,)) -> None:
    """Prints a line under HEADER. A GPU is timed by the wall clock, up to having the weights back."""
    examples = examples_of(count, model.window, device)
    training = Training(epochs=epochs, patience=0, batch_size=64, device=device)
    rates, losses = [], []
    for fit in (
        lambda: [plain_loop(model, examples, training, seed) for seed in seeds],
        lambda: [each.weights for each in model.fit_together(examples, training, seeds)],
    ):
        seconds, weights = best_time(fit, time.process_time if device == "cpu" else time.perf_counter)
        rates.append(len(seeds) * epochs * count / seconds)
        losses.append(np.mean([(model.predict(each, examples.windows) - examples.labels) ** 2 for each in weights]))
    sizes = f"{getattr(model, 'hidden', '-'):>5}  {getattr(model, 'layers', '-'):>6}  {model.window:6}"
    speeds = f"{rates[0]:8,.0f} {rates[1]:9,.0f}  {rates[1] / rates[0]:5.1f}"
    print(f"{model.name:17}  {sizes}  {speeds}  {losses[0]:10.5f}  {losses[1]:8.5f}", flush=True)
    # Dropout draws other masks.
    slack = 0.05 if hasattr(model, "dropout") else 0.01
    assert abs(losses[1] / losses[0] - 1) < slack, "the losses differ, so this was not the same work"
