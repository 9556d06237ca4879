"""The messages. On Redis, each is one entry whose fields are those of its class."""

import json
from collections.abc import Mapping
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NaiveDatetime,
    PositiveFloat,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from tidecast.feeds.faults import RANGE_SLACK

FORMAT_VERSION = 1
MAX_BYTES = 16 * 1024**2

Moment = Annotated[
    AwareDatetime, AfterValidator(lambda moment: moment.astimezone(UTC)), Field(gt=datetime(1900, 1, 1, tzinfo=UTC))
]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Action(Fields):
    """For each share held."""

    shares: PositiveFloat = 1
    cash: float = Field(default=0, ge=0)
    taxable: float = Field(default=0, ge=0)
    paid: date | None = None


class Bar(Fields):
    symbol: str = Field(max_length=60)
    open: PositiveFloat | None = None
    high: PositiveFloat | None = None
    low: PositiveFloat | None = None
    close: PositiveFloat | None = None
    volume: float | None = Field(default=None, ge=0)
    pre_close: PositiveFloat | None = None
    ex_ratio: PositiveFloat | None = None
    factor: PositiveFloat | None = None
    suspended: bool = False
    absent: bool = False  # it has no row, and only its other news is sent
    is_st: bool = False
    member: bool = True
    action: Action | None = None
    columns: dict[str, float] | None = None

    @model_validator(mode="after")
    def is_possible(self) -> Self:
        if self.close is None and not (self.suspended or self.absent):
            raise ValueError("it needs a close, or suspended = true")
        if (
            self.close
            and self.high
            and self.low
            and not self.low * (1 - RANGE_SLACK) <= self.close <= self.high * (1 + RANGE_SLACK)
        ):
            raise ValueError("the close is outside the bar's range")
        return self


class Versioned(Fields):
    version: int = Field(default=FORMAT_VERSION, le=FORMAT_VERSION)


class Bars(Versioned):
    type: Literal["bars"] = "bars"
    time: NaiveDatetime  # on the exchange's clock; a daily bar's is its date
    bars: Annotated[list[Bar], BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)]


class Close(Versioned):
    """All the bars of `time` have been sent."""

    type: Literal["close"] = "close"
    time: NaiveDatetime
    count: int | None = Field(default=None, ge=0)
    previous: NaiveDatetime | None = None
    replayed: bool = False


class Headline(Versioned):
    type: Literal["headline"] = "headline"
    text: str = Field(min_length=1, max_length=10_000)
    known_at: Moment
    published: Moment | None = None
    symbol: str | None = Field(default=None, max_length=60)
    score: float | None = None


class Clock(Versioned):
    """All the headlines known before `time` have been sent."""

    type: Literal["clock"] = "clock"
    time: Moment


class Bad(BaseModel):
    reason: str


Message = Bars | Close | Headline | Clock
READER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="type")])


def encode(message: Message) -> dict[str, str]:
    fields = {"type": message.type, **message.model_dump(mode="json", exclude_defaults=True)}
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}


def decode(entry: Mapping[bytes, bytes]) -> Message | Bad:
    if sum(map(len, entry.values())) > MAX_BYTES:
        return Bad(reason="it is over 16 MiB")
    try:
        fields: dict[str, Any] = {
            key.decode(): value.decode() for key, value in entry.items() if value or key == b"symbol"
        }
        if fields.get("type") == "bar":
            shared = {key: fields.pop(key) for key in ("type", "time", "version") if key in fields}
            fields = shared | {"type": "bars", "bars": [fields]}
        return READER.validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        return Bad(reason=f"{'.'.join(map(str, first['loc'])) or 'type'}: {first['msg']}"[:200])
    except (UnicodeError, RecursionError):
        return Bad(reason="it is not UTF-8, or is nested too deeply")
