"""The definition of `gru-attention`. Its kernel is tested against this."""

import torch
from torch import nn

ATTENTION_WIDTH = 10


class GruAttentionModule(nn.Module):
    """From (batch, time, features) to (batch): dense, GRU, attention over time, dense."""

    def __init__(self, features: int, hidden: int, recency: float) -> None:
        super().__init__()
        self.recency = recency
        self.dense = nn.Linear(features, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.keys = nn.Linear(hidden, ATTENTION_WIDTH, bias=False)
        self.query = nn.Linear(ATTENTION_WIDTH, 1, bias=False)
        self.head = nn.Linear(hidden, 1)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, _ = self.gru(self.dense(windows))
        ages = torch.arange(states.shape[1], 0, -1, dtype=states.dtype, device=states.device)
        scores = self.query(torch.tanh(self.keys(states))) - self.recency * ages.log()[:, None]
        attention = torch.softmax(scores, dim=1)
        output: torch.Tensor = self.head((attention * states).sum(dim=1))
        return output[:, 0]
