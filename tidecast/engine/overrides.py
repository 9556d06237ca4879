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


def is_date(key: object) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d?-\d\d?", str(key)))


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
        if not isinstance(value, Mapping) or any(map(is_date, value)):
            return value if value is None else dated(value)
        return {scope_of(str(scope)): dated(part) for scope, part in value.items()}

    return BeforeValidator(scoped)


def scope_of(name: str) -> str:
    return name if name in ("all", *BOARDS) else identify(name).symbol


Rate = Annotated[Any, rule(Fraction)]
Flag = Annotated[Any, rule(bool)]


class Rules(Section):
    lot: Annotated[Any, rule(Size)] = None
    step: Annotated[Any, rule(Size)] = None
    tick: Annotated[Any, rule(Annotated[float, Field(ge=0, le=100)])] = None
    t_plus_one: Flag = None
    limit: Rate = None
    st_limit: Rate = None
    free_days: Annotated[Any, rule(Annotated[int, Field(ge=0, le=30)])] = None
    shortable: Flag = None
    dividend_tax: Annotated[Any, rule(Fraction | Annotated[list[Fraction], Field(min_length=3, max_length=3)])] = None
    stamp_duty: Rate = None
    transfer_fee: Rate = None
    sfc_levy: Rate = None
    afrc_levy: Rate = None
    trading_fee: Rate = None
    trading_tariff: Rate = None
    settlement_fee: Rate = None
    sec_fee: Rate = None
    finra_fee: Rate = None

    def rulebook(self) -> Rulebook:
        return Rulebook(
            {
                name: value if isinstance(value, dict) and not any(map(is_date, value)) else {"all": value}
                for name, value in self
                if value is not None
            }
        )
