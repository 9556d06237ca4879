"""The [rules] section: each rule as one value, by date, by board or symbol, or by both."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from tidecast.market.rules import BOARDS, Rulebook
from tidecast.market.symbols import identify
from tidecast.section import Section

Fraction = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[float, Field(ge=0.0001, le=1e6)]


def is_scoped(value: Any) -> bool:
    """Whether it is a table by board or symbol, and not by date."""
    return isinstance(value, Mapping) and not any(re.fullmatch(r"\d{4}-\d\d?-\d\d?", str(key)) for key in value)


def rule(kind: Any) -> BeforeValidator:
    def dated(value: Any) -> Any:
        if isinstance(value, Mapping) and value:
            return {date.fromisoformat(str(day)).isoformat(): single(part) for day, part in value.items()}
        return single(value)

    def single(value: Any) -> Any:
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"]) from None

    def scoped(value: Any) -> Any:
        if not is_scoped(value):
            return value if value is None else dated(value)
        return {scope_of(str(scope)): dated(part) for scope, part in value.items()}

    return BeforeValidator(scoped)


def scope_of(name: str) -> str:
    return name if name in ("all", *BOARDS) else identify(name).symbol


Rate = Annotated[Any, rule(Fraction)]
Flag = Annotated[Any, rule(bool)]


class Rules(Section):
    lot: Annotated[Any, rule(Size)] = Field(default=None, description="shares in the smallest purchase")
    step: Annotated[Any, rule(Size)] = Field(default=None, description="shares by which a purchase grows past the lot")
    tick: Annotated[Any, rule(Annotated[float, Field(ge=0, le=100)])] = Field(
        default=None, description="the least move of a price; 0 for none"
    )
    t_plus_one: Flag = Field(default=None, description="whether a purchase must wait a day to be sold")
    limit: Rate = Field(default=None, description="the daily price limit, as a fraction; 0 for none")
    st_limit: Rate = Field(default=None, description="the daily price limit of ST stocks")
    free_days: Annotated[Any, rule(Annotated[int, Field(ge=0, le=30)])] = Field(
        default=None, description="days without a price limit, from the listing"
    )
    shortable: Flag = Field(default=None, description="whether a symbol can be sold short")
    dividend_tax: Annotated[Any, rule(Fraction | Annotated[list[Fraction], Field(min_length=3, max_length=3)])] = Field(
        default=None, description="one rate, or three by holding period"
    )
    stamp_duty: Rate = Field(default=None, description="stamp duty, as a share of each fill's value")
    transfer_fee: Rate = Field(default=None, description="the A-share transfer fee, as a share of each fill's value")
    sfc_levy: Rate = Field(default=None, description="Hong Kong's SFC levy, as a share of each fill's value")
    afrc_levy: Rate = Field(default=None, description="Hong Kong's AFRC levy, as a share of each fill's value")
    trading_fee: Rate = Field(default=None, description="Hong Kong's trading fee, as a share of each fill's value")
    trading_tariff: Rate = Field(
        default=None, description="Hong Kong's trading tariff, as a share of each fill's value"
    )
    settlement_fee: Rate = Field(
        default=None, description="Hong Kong's settlement fee, as a share of each fill's value"
    )
    sec_fee: Rate = Field(default=None, description="the US SEC fee, as a share of each fill's value")
    finra_fee: Rate = Field(default=None, description="the US FINRA fee, as a share of each fill's value")

    def rulebook(self) -> Rulebook:
        return Rulebook(
            {name: value if is_scoped(value) else {"all": value} for name, value in self if value is not None}
        )
