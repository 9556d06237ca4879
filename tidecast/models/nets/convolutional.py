"""Convolutions over the window."""

import torch
from torch import nn

from tidecast.models.nets.dense import Fade

MAPS = 64


class OverTime(nn.Conv1d):
    """On (batch, time, channels). Padded before the first step, so that any window will do and none loses its last."""

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        padded = nn.functional.pad(steps.transpose(1, 2), (self.kernel_size[0] - 1, 0))
        return super().forward(padded).transpose(1, 2)


class Paths(nn.Module):
    """The window as an image. Each kernel has its own path, and their outputs are summed."""

    def __init__(self, steps: int, features: int, kernels: list[tuple[int, int]], blocks: int, recency: float) -> None:
        super().__init__()
        self.fade = Fade(recency)
        self.paths = nn.ModuleList(path(steps, features, kernel, blocks) for kernel in kernels)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        image = self.fade(windows)[:, None]
        return torch.cat([path(image) for path in self.paths], dim=1).sum(dim=1)


def path(steps: int, features: int, kernel: tuple[int, int], blocks: int) -> nn.Module:
    """Each extra block is a dense layer back to the window's shape, and the convolution again."""
    size = MAPS * (steps - kernel[0] + 1) * (features - kernel[1] + 1)
    layers: list[nn.Module] = []
    for block in range(blocks + 1):
        if block:
            layers += [nn.Linear(size, steps * features), nn.Unflatten(1, (1, steps, features))]
        layers += [nn.Conv2d(1, MAPS, kernel), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(size, 1))
