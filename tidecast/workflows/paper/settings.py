"""The [paper] section."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from tidecast.section import Section

SECRETS = {"redis": "TIDECAST_REDIS", "notify": "TIDECAST_NOTIFY"}  # each may come from the environment instead


class Paper(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    redis: str | None = Field(
        default=None, repr=False, description="the URL of a Redis server; also from TIDECAST_REDIS"
    )
    stream: str = Field(default="tidecast", pattern=r"^[\w:.-]{1,100}$", description="the name of the Redis stream")
    notify: Annotated[list[str], BeforeValidator(lambda urls: urls.split() if isinstance(urls, str) else urls)] = Field(
        default_factory=list, repr=False, description="Apprise URLs to notify; also from TIDECAST_NOTIFY"
    )
    poll: float | None = Field(
        default=None,
        gt=0,
        le=86_400,
        description="seconds between looks at the sources; if left out, 600 for daily bars and 30 for intraday",
    )
    timeout: float = Field(
        default=30, gt=0, le=86_400, description="seconds of silence that close a timestamp with no marker"
    )
