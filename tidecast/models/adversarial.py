"""The GANs. Only the generator forecasts."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

from pydantic import Field

from tidecast.models.nets.net import Net


class Adversarial(Net):
    window: int = Field(4, ge=1, le=1000)
    hidden: int = Field(64, ge=1, le=1024, description="the generator's width")
    dropout: float = Field(0.1, ge=0, lt=1, description="the share of the generator's numbers dropped in training")
    adversarial: float = Field(0.01, ge=0, le=100, description="the weight in the generator's loss of being found out")
    loss: Literal["mse", "mae"] = "mae"

    learning_rate: ClassVar[float] = 0.001

    @abstractmethod
    def discriminator(self) -> Any: ...

    def objective(self, features: int) -> Any:
        from tidecast.models.nets.objectives import Game

        return Game(self.module(features), self.discriminator(), self.loss, self.l2, self.adversarial)


class Gan(Adversarial):
    """An LSTM generator against a convolutional discriminator."""

    name: Literal["gan"] = "gan"

    def module(self, features: int) -> Any:
        from tidecast.models.nets.adversarial import LstmGenerator

        return LstmGenerator(features, self.hidden, self.dropout)

    def discriminator(self) -> Any:
        from tidecast.models.nets.adversarial import ConvolutionalDiscriminator

        return ConvolutionalDiscriminator(self.window)


class SarGan(Adversarial):
    """A generator of LSTMs, self-attention and a residual block, against a dense discriminator."""

    name: Literal["sar-gan"] = "sar-gan"
    window: int = Field(1, ge=1, le=1000)

    def module(self, features: int) -> Any:
        from tidecast.models.nets.adversarial import SarGenerator

        return SarGenerator(features, self.hidden, self.dropout)

    def discriminator(self) -> Any:
        from tidecast.models.nets.adversarial import DenseDiscriminator

        return DenseDiscriminator(self.hidden)
