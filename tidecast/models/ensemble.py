"""The mean of other models' forecasts."""

from collections.abc import Sequence
from typing import Any, Literal, NoReturn

from pydantic import Field, PositiveFloat, SerializeAsAny, field_validator

from tidecast.models.boosting import XGBoost
from tidecast.models.contract import Model
from tidecast.models.recurrent import GruAttention
from tidecast.models.ridge import Ridge


class Ensemble(Model):
    """A weighted mean of other models, each with its own settings, features and fits."""

    name: Literal["ensemble"] = "ensemble"
    members: list[SerializeAsAny[Model]] = Field(
        default_factory=lambda: [Ridge(), GruAttention(), XGBoost()],  # type: ignore[call-arg]
        min_length=1,
        max_length=50,
        description="the models, by name or as tables of settings",
    )
    shares: list[PositiveFloat] | None = Field(None, description="each member's weight; equal if left out")

    @field_validator("shares")
    @classmethod
    def one_each(cls, shares: list[float] | None, info: Any) -> list[float] | None:
        if shares is not None and len(shares) != len(info.data.get("members", shares)):
            raise ValueError("give one for each member")
        return shares

    def parts(self) -> Sequence[tuple[float, Model]]:
        shares = self.shares or [1.0] * len(self.members)
        return [
            (share * inner / sum(shares), part)
            for share, member in zip(shares, self.members, strict=True)
            for inner, part in member.parts()
        ]

    def fit(self, *_: Any) -> NoReturn:
        raise TypeError("An ensemble is fitted and asked through its parts.")

    predict = fit  # type: ignore[assignment]
