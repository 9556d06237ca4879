"""Trains torch modules as they are: on a GPU, or where no kernel stands in for one."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch

from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Features, Rows, Weights, Windows
from tidecast.models.kernels.machine import Lesson
from tidecast.models.nets.cuda_graph import Replay
from tidecast.models.nets.objectives import Objective

# Every batch is this long, so that a forecast's sums do not hang on how many others there are.
PREDICTION_BATCH = {"cpu": 256, "cuda": 4096}
GENERATOR = threading.RLock()


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Modules draw on one global generator, which threads and the user share."""
    with GENERATOR, torch.random.fork_rng(devices=[torch.cuda.current_device()] if device == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device == "cuda":
            torch.cuda.manual_seed(seed)
        yield


def weights_of(module: torch.nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


class TorchLearner:
    """All the seeds take each step together, on one table of features that stays on the device."""

    def __init__(self, objectives: Sequence[Objective], features: Features, device: str, replays: bool = False) -> None:
        self.objectives, self.device = [objective.to(device) for objective in objectives], device
        self.features = torch.from_numpy(features).to(device)
        self.replays = replays and device == "cuda"
        self.step: Callable[[torch.Tensor], None] | None = None

    def gather(self, ends: torch.Tensor, length: int) -> torch.Tensor:
        return self.features[ends[:, None] + torch.arange(1 - length, 1, device=self.device)]

    def learn(self, examples: Examples, orders: Sequence[Rows], lesson: Lesson) -> None:
        """The examples and the lesson are those of the first call throughout."""
        if self.step is None:
            self.ends, self.labels = (
                torch.from_numpy(a).to(self.device) for a in (examples.windows.ends, examples.labels)
            )
            steps = [self.stepper(objective, examples.windows.length, lesson) for objective in self.objectives]
            self.step = Replay(steps) if self.replays else partial(in_turn, steps)
        for objective in self.objectives:
            objective.train()
        with full_precision():
            shuffled = torch.stack([torch.from_numpy(order) for order in orders]).to(self.device)
            for batches in torch.split(shuffled, lesson.batch_size, 1):
                self.step(batches)

    def stepper(self, objective: Objective, length: int, lesson: Lesson) -> Callable[[torch.Tensor], None]:
        players = objective.players()
        optimisers = [
            torch.optim.Adam(
                weights, lesson.rate, weight_decay=float(decay), fused=True, capturable=self.device == "cuda"
            )
            for weights, decay in zip(players, lesson.decays, strict=True)
        ]

        def step(batch: torch.Tensor) -> None:
            if len(batch) == 1:
                batch = batch.repeat(2)  # the same mean loss, and batch normalisation has its two
            windows, labels = self.gather(self.ends[batch], length), self.labels[batch]
            for turn, optimiser in enumerate(optimisers):
                optimiser.zero_grad()
                loss = objective(windows, labels)[1][turn].mean()
                (loss.sqrt() if lesson.root else loss).backward(inputs=players[turn])
                optimiser.step()

        return step

    def predict(self, windows: Windows) -> list[Floats]:
        size = PREDICTION_BATCH[self.device]
        ends = torch.from_numpy(windows.ends.copy()).to(self.device)
        batches = torch.split(torch.cat([ends, ends[-1:].repeat(-len(ends) % size)]), size)
        with torch.no_grad(), full_precision():
            scores = [
                torch.cat([objective.eval().forecast(self.gather(batch, windows.length)) for batch in batches])
                for objective in self.objectives
            ]
        return [part[: len(ends)].cpu().double().numpy() for part in scores]

    def weights(self, member: int) -> Weights:
        return weights_of(self.objectives[member])


def in_turn(steps: Sequence[Callable[[torch.Tensor], None]], batches: torch.Tensor) -> None:
    for step, batch in zip(steps, batches, strict=True):
        step(batch)


@contextmanager
def full_precision() -> Iterator[None]:
    """cuDNN would round to 10 bits, and a CPU would then give other scores from the same weights."""
    if not torch.cuda.is_available():
        yield
        return
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield
