"""The generators and discriminators of `sar-gan` and `gan`."""

import torch
from torch import nn
from torch.nn import functional

from tidecast.models.nets.convolutional import OverTime

HEADS, KERNEL = 4, 4


class SarGenerator(nn.Module):
    """LSTM, self-attention, a residual block, convolution and pooling, LSTM."""

    def __init__(self, features: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.LSTM(features, hidden, batch_first=True)
        shared = hidden + -hidden % HEADS  # evenly among the heads
        self.split, self.join = nn.Linear(hidden, 3 * shared), nn.Linear(shared, hidden)
        self.residual = nn.Sequential(OverTime(hidden, hidden, KERNEL), nn.ReLU(), OverTime(hidden, hidden, KERNEL))
        self.convolution, self.dropout = OverTime(hidden, hidden, 2), nn.Dropout(dropout)
        self.second = nn.LSTM(hidden, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 1)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, _ = self.first(windows)
        queries, keys, values = self.split(states).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        states = states + self.join(
            functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        )
        states = self.dropout(torch.relu(states + self.residual(states)))
        maps = torch.relu(self.convolution(states)).transpose(1, 2)
        pooled = functional.max_pool1d(functional.pad(maps, (maps.shape[2] % 2, 0)), 2)
        states, _ = self.second(pooled.transpose(1, 2))
        output: torch.Tensor = self.head(self.dropout(states[:, -1]))
        return output


class LstmGenerator(nn.Module):
    def __init__(self, features: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.cell = nn.LSTM(features, hidden, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(hidden, 1))

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.head(self.cell(windows)[0][:, -1])
        return output


class DenseDiscriminator(nn.Module):
    """Judges the real or generated label alone."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(1, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 1))

    def forward(self, windows: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(labels[:, None])
        return logits[:, 0]


class ConvolutionalDiscriminator(nn.Module):
    """Judges the window's first feature, continued by the real or generated label."""

    def __init__(self, steps: int, maps: int = 16) -> None:
        super().__init__()
        blocks = [OverTime(1, maps, 3), nn.LeakyReLU(0.2), OverTime(maps, maps, 3), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*blocks, nn.Flatten(), nn.Linear((steps + 1) * maps, 1))

    def forward(self, windows: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.layers(torch.cat([windows[:, :, :1], labels[:, None, None]], dim=1))
        return logits[:, 0]
