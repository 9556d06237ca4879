"""What a network is trained for: its own error, or a game against a discriminator."""

import torch
from torch import nn
from torch.nn.functional import softplus

from tidecast.models.ranks import SPREAD

Losses = tuple[torch.Tensor, list[torch.Tensor]]  # the forecast, and each player's loss on each window


class Objective(nn.Module):
    def __init__(self, net: nn.Module, loss: str, l2: float = 0) -> None:
        super().__init__()
        self.net, self.loss, self.decays = net, loss, [2 * l2]

    def players(self) -> list[list[nn.Parameter]]:
        """In the order of their turns."""
        return [[weight for weight in self.net.parameters() if weight.requires_grad]]

    def forecast(self, windows: torch.Tensor) -> torch.Tensor:
        """Never (batch, 1), which would broadcast against the labels."""
        output: torch.Tensor = self.net(windows)
        return output.reshape(len(windows))

    def forward(self, windows: torch.Tensor, labels: torch.Tensor) -> Losses:
        forecast = self.forecast(windows)
        if self.loss == "rank":
            # The log loss of the odds of beating a peer. At even odds, a step in them is a quarter step in rank.
            odds, beaten = 4 * SPREAD * forecast, 0.5 + SPREAD * labels
            return forecast, [softplus(odds) - beaten * odds]
        errors = forecast - labels
        return forecast, [errors.abs() if self.loss == "mae" else errors.square()]


class Game(Objective):
    """The discriminator learns to tell labels from forecasts. Then the generator learns to be near, and to fool it."""

    def __init__(self, net: nn.Module, discriminator: nn.Module, loss: str, l2: float, adversarial: float) -> None:
        super().__init__(net, loss, l2)
        self.discriminator, self.adversarial, self.decays = discriminator, adversarial, [0, 2 * l2]

    def players(self) -> list[list[nn.Parameter]]:
        return [list(self.discriminator.parameters()), *super().players()]

    def forward(self, windows: torch.Tensor, labels: torch.Tensor) -> Losses:
        forecast, (error,) = super().forward(windows, labels)
        real, fake = self.discriminator(windows, labels), self.discriminator(windows, forecast)
        return forecast, [softplus(-real) + softplus(fake), error + self.adversarial * softplus(-fake)]
