"""Recurrent networks, from (batch, time, features) to (batch, 1)."""

import torch
from torch import nn

from tidecast.models.nets.dense import ages

ATTENTION_WIDTH = 10
CELLS = {"rnn": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}


class Attention(nn.Module):
    """Pools the states by a softmax over time, which starts in proportion to 1 / age ** recency."""

    def __init__(self, hidden: int, recency: float) -> None:
        super().__init__()
        self.recency = recency
        self.keys = nn.Linear(hidden, ATTENTION_WIDTH, bias=False)
        self.query = nn.Linear(ATTENTION_WIDTH, 1, bias=False)

    def shares(self, states: torch.Tensor) -> torch.Tensor:
        """(batch, time, 1)."""
        return torch.softmax(self.query(torch.tanh(self.keys(states))) - self.recency * ages(states).log(), dim=1)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return (self.shares(states).transpose(1, 2) @ states)[:, 0]


class Recurrent(nn.Module):
    """`entry` gives the cell `hidden` numbers a step. Without attention, the last state makes the forecast."""

    def __init__(
        self, entry: nn.Module, cell: str, hidden: int, layers: int, attention: Attention | None = None
    ) -> None:
        super().__init__()
        self.entry, self.attention = entry, attention
        self.cell = CELLS[cell](hidden, hidden, layers, batch_first=True)
        self.head = nn.Linear(hidden, 1)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, _ = self.cell(self.entry(windows))
        output: torch.Tensor = self.head(self.attention(states) if self.attention else states[:, -1])
        return output
