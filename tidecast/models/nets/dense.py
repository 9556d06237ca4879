"""Networks on the flattened window."""

from itertools import pairwise

import torch
from torch import nn


class Fade(nn.Module):
    """Scales each step by 1 / age ** recency. The next layer could undo that, so it is only where learning starts."""

    def __init__(self, recency: float) -> None:
        super().__init__()
        self.recency = recency

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return windows * ages(windows) ** -self.recency if self.recency else windows


def ages(steps: torch.Tensor) -> torch.Tensor:
    """(time, 1); the latest step has age 1."""
    return torch.arange(steps.shape[1], 0, -1, dtype=steps.dtype, device=steps.device)[:, None]


def perceptron(widths: list[int], activation: type[nn.Module], recency: float) -> nn.Module:
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), activation())]
    return nn.Sequential(Fade(recency), nn.Flatten(), *layers[:-1])
