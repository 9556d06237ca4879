"""Where the [news] section's headlines come from."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from tidecast.errors import suggest
from tidecast.feeds.settings import Source, as_names
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Market
from tidecast.section import Section

ARCHIVE = "news.sqlite"
HIDDEN = "/(hidden)"  # in place of all that follows a URL's host


def check_zone(name: str) -> str:
    if name not in (zones := available_timezones()):
        cure = suggest(name, zones)
        raise ValueError(cure.rstrip("?") if cure.endswith("?") else "name a time zone, such as Asia/Shanghai")
    return name


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url.strip()
    except ValueError:
        pass  # its message would quote the URL
    raise ValueError("a feed's URL starts with https:// or http://, and a host")


Zone = Annotated[str, AfterValidator(check_zone)]
Names = Annotated[list[str], BeforeValidator(as_names)]


class Feed(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    url: Annotated[str, AfterValidator(check_url)] = Field(repr=False)
    name: str | None = None
    timezone: Zone | None = None
    symbols: Names = Field(default_factory=list)

    @property
    def host(self) -> str:
        """All of the URL that is safe to show: a token may be in the user, the path or the query."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


def as_feeds(given: Any) -> list[Any]:
    feeds = [{"url": f} if isinstance(f, str) else f for f in (given if isinstance(given, list | tuple) else [given])]
    if any(isinstance(feed, dict) and not {"url"} <= set(feed) <= set(Feed.model_fields) for feed in feeds):
        raise ValueError("a feed has a url, and may have a name, a timezone and symbols")
    return feeds


class Sources(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    files: Source | None = None
    rss: Annotated[list[Feed], BeforeValidator(as_feeds)] = Field(default_factory=list, repr=False)
    akshare: Annotated[bool | list[str], BeforeValidator(lambda v: v if isinstance(v, bool) else as_names(v))] = False
    archive: str | Path | None = None
    timezone: Zone | None = None
    aliases: dict[str, Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]] = Field(
        default_factory=dict
    )
    timeout: float = Field(default=20, gt=0, le=600)  # seconds, for the whole of a request

    def zone(self, market: Market) -> ZoneInfo:
        return ZoneInfo(self.timezone or SESSIONS[market].zone)

    @property
    def archive_path(self) -> Path:
        return Path(self.archive or ARCHIVE)

    def redacted(self) -> Self:
        """Fit to save or show. It loads the same headlines, but cannot poll its feeds."""
        feeds = [f.model_copy(update={"url": f"{urlsplit(f.url).scheme}://{f.host}{HIDDEN}"}) for f in self.rss]
        return self.model_copy(update={"rss": feeds})
