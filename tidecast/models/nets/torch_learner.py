"""Trains a torch module where its kernel cannot run: on a GPU."""

import threading
from collections.abc import Callable, Iterator

import torch
from torch import nn

from tidecast.market.rules import Floats
from tidecast.models.contract import Features, Weights, Windows
from tidecast.models.settings import Training

PREDICTION_BATCH = 4096
SEEDING = threading.Lock()


def seeded(build: Callable[[], nn.Module], seed: int) -> nn.Module:
    """Modules draw their first weights from one global generator, which threads and the user share."""
    with SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def weights_of(module: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


class TorchLearner:
    def __init__(self, module: nn.Module, features: Features, device: str) -> None:
        self.module = module.to(device)
        self.features = torch.from_numpy(features).to(device)
        self.optimiser = torch.optim.Adam(self.module.parameters())

    def batches(self, windows: Windows, size: int) -> Iterator[torch.Tensor]:
        lags = torch.arange(1 - windows.length, 1, device=self.features.device)
        for ends in torch.split(torch.from_numpy(windows.ends).to(lags.device), size):
            yield self.features[ends[:, None] + lags]

    def learn(self, windows: Windows, labels: Features, training: Training) -> None:
        self.optimiser.param_groups[0]["lr"] = training.learning_rate
        targets = torch.split(torch.from_numpy(labels).to(self.features.device), training.batch_size)
        for batch, target in zip(self.batches(windows, training.batch_size), targets, strict=True):
            self.optimiser.zero_grad()
            torch.autograd.backward(nn.functional.mse_loss(self.module(batch), target))
            self.optimiser.step()

    def predict(self, windows: Windows) -> Floats:
        with torch.no_grad():
            outputs = [self.module(batch) for batch in self.batches(windows, PREDICTION_BATCH)]
        return torch.cat(outputs).cpu().double().numpy()

    def weights(self) -> Weights:
        return weights_of(self.module)
