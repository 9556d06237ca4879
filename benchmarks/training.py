"""Training against the plain PyTorch loop: one core, the same start, batches and steps."""

import multiprocessing
import os
import tempfile
import time

import numpy as np
import torch
from plain import HEADER, best_time, examples_of, race

import tidecast as tc
from tidecast.feeds.bars import load_bars
from tidecast.models.swarm import TOP_SPEED
from tidecast.models.walkforward import walk_forward

RECURRENT = [tc.Rnn, tc.Lstm, tc.Gru, tc.RnnAttention, tc.LstmAttention, tc.GruAttention]
OTHERS = [tc.Mlp(), tc.Bpnn(), tc.Cnn(), tc.CnnLstm(), tc.CnnGru(), tc.Gan(), tc.SarGan(), tc.SarGan(window=20)]


def particle_loop(model: tc.Hfcm, examples: tc.Examples) -> np.ndarray:
    """TVAC-PSO in NumPy, one particle at a time, on the same random numbers."""
    inputs, targets = model.inputs(examples.windows), model.states[1] * examples.labels
    random = np.random.default_rng(0)
    position = random.uniform(-1, 1, (model.particles, inputs.shape[1])).astype(np.float32)
    velocity, best, best_loss = np.zeros_like(position), position.copy(), np.full(len(position), np.inf)
    for iteration in range(model.iterations + 1):
        progress, pulls = iteration / model.iterations, random.random((2, *position.shape), np.float32)
        for i, x in enumerate(position):
            loss = np.sum((np.tanh(inputs @ x) - targets) ** 2) + model.penalty * x @ x
            if loss < best_loss[i]:
                best[i], best_loss[i] = x, loss
        leader = best[best_loss.argmin()]
        for i, x in enumerate(position):
            urge = (2.5 - 2 * progress) * pulls[0, i] * (best[i] - x) + (0.5 + 2 * progress) * pulls[1, i] * (
                leader - x
            )
            velocity[i] = np.clip((0.9 - 0.5 * progress) * velocity[i] + urge, -TOP_SPEED, TOP_SPEED)
            position[i] = np.clip(x + velocity[i], -1, 1)
    return leader[None]


def race_swarm(count: int) -> None:
    model, examples = tc.Hfcm(), examples_of(count, 3, features=4)
    slow, theirs = best_time(lambda: {"nodes": particle_loop(model, examples)})
    fast, ours = best_time(lambda: model.fit(examples, tc.Training(), 0).weights)
    losses = (
        f"{np.mean((model.predict(each, examples.windows) - examples.labels) ** 2):.5f}" for each in (theirs, ours)
    )
    print(f"Swarm on {count:,} rows: {slow:.3f} s, {fast:.4f} s: {slow / fast:.1f}x; losses {', '.join(losses)}")


def walk_seconds(workers: int) -> float:
    panel = load_bars(tc.Data(bars=tc.simulate().bars))
    start = time.perf_counter()
    walk_forward(panel, tc.GruAttention(), tc.Training(workers=workers, device="cpu"), reuse=False)
    return time.perf_counter() - start


def large_backtest() -> None:
    """In a process of its own. The peak is Linux's figure."""
    features = ["paper-18", "return_1", "relative_volume"]
    model = tc.GruAttention(window=60, features=features)
    training = tc.Training(epochs=1, seeds=2, test_start="2026-01-01", refit="never", device="cpu")
    tc.backtest({"data": {"bars": tc.simulate(300, 3000).bars}, "model": model, "training": training})
    if os.access("/proc/self/status", os.R_OK):
        with open("/proc/self/status") as status:  # noqa: PTH123
            peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        print(f"300 symbols x 3,000 days x 20 features, window 60: a peak of {peak * 1024 / 1e9:.2f} GB")


def main() -> None:
    torch.set_num_threads(1)
    print(HEADER)
    for width, count in [(10, 5000), (64, 2000)]:
        for layers in (1, 2):
            for kind in RECURRENT:
                race(kind(hidden=width, layers=layers), count, epochs=3)
    for model in OTHERS:
        race(model, 2000, epochs=3)
    for count in (300, 1500, 20_000):
        race_swarm(count)
    one, two = walk_seconds(1), walk_seconds(2)
    print(f"Folds and seeds: {one:.1f} s on one worker, {two:.1f} s on two: {one / two:.2f}x", flush=True)
    process = multiprocessing.get_context("spawn").Process(target=large_backtest)
    process.start()
    process.join()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        main()
