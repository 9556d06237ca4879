"""A torch module as a model.

tidecast backtest --set model.name=examples/two_speeds.py:TwoSpeeds --set model.hidden=8
"""

import torch
from torch import nn


class TwoSpeeds(nn.Module):
    """A GRU over the window, beside a straight line from its last bar."""

    def __init__(self, features: int, hidden: int = 10) -> None:
        super().__init__()
        self.slow = nn.GRU(features, hidden, batch_first=True)
        self.head = nn.Linear(hidden + features, 1)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, _ = self.slow(windows)  # (batch, time, features)
        return self.head(torch.cat([states[:, -1], windows[:, -1]], dim=1))
