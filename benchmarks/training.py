"""`gru-attention` against the plain PyTorch loop: one core, the same start, batches and steps."""

import os
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch

from tidecast import Data, GruAttention, Training, simulate
from tidecast.feeds.bars import load_bars
from tidecast.models.contract import Examples, Weights, Windows
from tidecast.models.nets.gru_module import GruAttentionModule
from tidecast.models.nets.torch_learner import seeded, weights_of
from tidecast.models.walkforward import walk_forward

FEATURES, WINDOW, SEED = 7, 20, 0


def examples_of(count: int) -> Examples:
    random = np.random.default_rng(count)
    features = random.standard_normal((count + WINDOW, FEATURES), np.float32)
    ends = np.arange(count) + WINDOW
    labels = 0.6 * features[ends, 0] + 0.6 * np.tanh(features[ends - 2, 1]) + random.normal(0, 0.7, count)
    return Examples(Windows(features, ends, WINDOW), labels.astype(np.float32), np.arange(count), gap=2)


def plain_loop(model: GruAttention, examples: Examples, training: Training) -> Weights:
    """With the windows ready in one tensor and no DataLoader, which favours it."""
    module = seeded(lambda: GruAttentionModule(FEATURES, model.hidden, model.recency), SEED)
    optimiser = torch.optim.Adam(module.parameters(), lr=training.learning_rate)
    windows, labels = torch.from_numpy(examples.windows.batch()), torch.from_numpy(examples.labels)
    shuffle = np.random.default_rng(SEED)
    for _ in range(training.epochs):
        for batch in torch.from_numpy(shuffle.permutation(len(labels))).split(training.batch_size):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(module(windows[batch]), labels[batch]).backward()
            optimiser.step()
    return weights_of(module)


def ours(model: GruAttention, examples: Examples, training: Training) -> Weights:
    return model.fit(examples, training, SEED).weights


def race(fit: Callable[..., Weights], model: GruAttention, examples: Examples, epochs: int) -> tuple[float, float]:
    """Windows a CPU second, best of three, and the final loss."""
    training = Training(epochs=epochs, patience=0, batch_size=64, device="cpu")
    seconds = []
    for _ in range(3):
        start = time.process_time()
        weights = fit(model, examples, training)
        seconds.append(time.process_time() - start)
    loss = np.mean((model.predict(weights, examples.windows) - examples.labels) ** 2)
    return epochs * len(examples) / min(seconds), float(loss)


def walk_seconds(workers: int) -> float:
    panel = load_bars(Data(bars=simulate().bars))
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        start = time.perf_counter()
        walk_forward(panel, GruAttention(), Training(workers=workers))
        return time.perf_counter() - start


def main() -> None:
    torch.set_num_threads(1)
    print("width  windows  epochs    plain/s     ours/s  ratio  plain loss  our loss")
    for width, count, epochs in [(10, 2_000, 30), (10, 100_000, 1), (64, 10_000, 2)]:
        model, examples = GruAttention(hidden=width), examples_of(count)
        (slow, their_loss), (fast, our_loss) = (race(fit, model, examples, epochs) for fit in (plain_loop, ours))
        rates = f"{slow:9,.0f}  {fast:9,.0f}  {fast / slow:5.1f}"
        print(f"{width:5}  {count:7,}  {epochs:6}  {rates}  {their_loss:10.5f}  {our_loss:8.5f}")
        assert abs(our_loss / their_loss - 1) < 0.01, "the losses differ, so this was not the same work"
    one, two = walk_seconds(1), walk_seconds(2)
    print(f"Folds and seeds: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x")


if __name__ == "__main__":
    main()
