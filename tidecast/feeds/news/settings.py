"""Where the [news] section's headlines come from."""

from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from tidecast.feeds.settings import Source, as_names, check_encoding, check_zone
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import Market
from tidecast.section import Section

ARCHIVE = "news.sqlite"
HIDDEN = "/(hidden)"  # in place of all that follows a URL's host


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

    url: Annotated[str, AfterValidator(check_url)] = Field(repr=False, description="the feed's address")
    name: str | None = Field(default=None, description="what reports call it")
    timezone: Zone | None = Field(default=None, description="the zone of a time that names none")
    encoding: Annotated[str, AfterValidator(check_encoding)] | None = Field(
        default=None, description="for a feed that is not in the one that it declares"
    )
    symbols: Names = Field(default_factory=list, description="the symbols that all its stories are about")

    @property
    def host(self) -> str:
        """All of the URL that is safe to show: a token may be in the user, the path or the query."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


def as_feeds(given: Any) -> list[Any]:
    feeds = [{"url": f} if isinstance(f, str) else f for f in (given if isinstance(given, list | tuple) else [given])]
    if any(isinstance(feed, dict) and not {"url"} <= set(feed) <= set(Feed.model_fields) for feed in feeds):
        raise ValueError("a feed has a url, and may have a name, a timezone, an encoding and symbols")
    return feeds


class Sources(Section):
    model_config = ConfigDict(hide_input_in_errors=True)

    files: Source | None = Field(default=None, description="past headlines, given like data.bars")
    rss: Annotated[list[Feed], BeforeValidator(as_feeds)] = Field(
        default_factory=list, repr=False, description="RSS and Atom feeds, each a URL or a table"
    )
    akshare: Annotated[bool | list[str], BeforeValidator(lambda v: v if isinstance(v, bool) else as_names(v))] = Field(
        default=False, description="true for Eastmoney's stories on every A-share traded, or a list of codes"
    )
    archive: str | Path | None = Field(
        default=None,
        description="the file of polled headlines; if left out, news.sqlite beside the config when rss or akshare is "
        "set",
    )
    timezone: Zone | None = Field(
        default=None, description="the zone of a time that names none; the market's if left out"
    )
    aliases: dict[str, Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]] = Field(
        default_factory=dict, description="other names, by symbol"
    )
    timeout: float = Field(default=20, gt=0, le=600, description="seconds for the whole of a request")

    def zone(self, market: Market) -> ZoneInfo:
        return ZoneInfo(self.timezone or SESSIONS[market].zone)

    @property
    def archive_path(self) -> Path:
        return Path(self.archive or ARCHIVE)

    def redacted(self) -> Self:
        """Fit to save or show. It loads the same headlines, but cannot poll its feeds."""
        feeds = [f.model_copy(update={"url": f"{urlsplit(f.url).scheme}://{f.host}{HIDDEN}"}) for f in self.rss]
        return self.model_copy(update={"rss": feeds})
