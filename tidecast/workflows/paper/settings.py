"""The [paper] section."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from tidecast.section import Section

SECRETS = {"redis": "TIDECAST_REDIS", "notify": "TIDECAST_NOTIFY"}  # each may come from the environment instead


class Paper(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    redis: str | None = Field(default=None, repr=False)
    stream: str = Field(default="tidecast", pattern=r"^[\w:.-]{1,100}$")
    notify: Annotated[list[str], BeforeValidator(lambda urls: urls.split() if isinstance(urls, str) else urls)] = Field(
        default_factory=list, repr=False
    )
    poll: float | None = Field(default=None, gt=0, le=86_400)  # seconds
    timeout: float = Field(default=30, gt=0, le=86_400)  # seconds of silence
