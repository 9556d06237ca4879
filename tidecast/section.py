"""The base of every config section."""

from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def spell_out(day: Any) -> Any:
    # pydantic would take 2015 or 20150105 for seconds since 1970.
    return date.fromisoformat(str(day)) if str(day).isdigit() else day


Day = Annotated[date, BeforeValidator(spell_out)]
