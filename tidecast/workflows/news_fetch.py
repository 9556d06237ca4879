"""Polls a config's news sources into its archive."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.news.archive import Health
from tidecast.feeds.news.polling import fetch_news
from tidecast.feeds.news.settings import ARCHIVE
from tidecast.feeds.settings import Data
from tidecast.market.symbols import Instrument, identify
from tidecast.workflows.config import Config
from tidecast.workflows.config_file import Settings, load_config


def fetch(config: Settings, overrides: Sequence[str] = ()) -> tuple[Path, list[Health]]:
    """Returns the archive, and how each feed did."""
    settings, _ = load_config(config, overrides)
    news, data = settings.news, settings.data
    if news is None or not (news.rss or news.akshare or news.files is not None):
        raise TidecastError("There is no news to fetch. Set news.rss, news.akshare or news.files.")
    if not news.archive and not isinstance(config, Mapping | Config):
        news = news.model_copy(update={"archive": Path(config).with_name(ARCHIVE)})
    # Feeds need only the market, and bars can be slow to read.
    instruments = traded(data) if news.akshare is True or news.files is not None or not data.market else ()
    market = data.market or (instruments[0].market if instruments else "plain")
    return news.archive_path, fetch_news(news, instruments, market)


def traded(data: Data) -> Sequence[Instrument]:
    if not data.symbols:
        return () if data.bars is None else load_bars(data).instruments
    try:
        return [identify(symbol, data.market) for symbol in data.symbols]
    except ValueError as error:
        raise TidecastError(f"data.symbols: {error}") from None
