"""Eastmoney's latest stories on an A-share, through akshare."""

import time
from zoneinfo import ZoneInfo

from tidecast.errors import TidecastError, needing
from tidecast.feeds.news.download import within
from tidecast.feeds.news.filing import Item
from tidecast.feeds.news.stamps import read_claim
from tidecast.market.rules import SESSIONS
from tidecast.market.symbols import A_SHARE

PAUSE = 1.0  # seconds between requests: Eastmoney blocks an eager address for hours
MAX_FAILURES = 3  # in a row


class Eastmoney:
    """For one round of polls."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.failures, self.next_request = seconds, 0, 0.0

    def stories(self, symbol: str) -> list[Item]:
        if not A_SHARE.fullmatch(symbol):
            raise TidecastError("akshare has news only for A-shares. Remove this symbol from news.akshare.")
        if self.failures >= MAX_FAILURES:
            raise TidecastError(f"not asked, after {MAX_FAILURES} failures in a row. Try later.")
        with needing("news.akshare", "akshare"):
            import akshare
        time.sleep(max(self.next_request - time.monotonic(), 0))
        self.failures += 1
        try:
            found = within(self.seconds, lambda: akshare.stock_news_em(symbol[:6]))
            rows = found[["新闻标题", "发布时间", "新闻链接"]].fillna("").astype("str").to_numpy().tolist()
        except KeyError as error:
            if error.args != ("code",):  # how akshare says that there is no story
                raise
            rows = []
        finally:
            self.next_request = time.monotonic() + PAUSE
        self.failures, zone = 0, ZoneInfo(SESSIONS["cn"].zone)
        return [Item(" ".join(text.split()), read_claim(date, zone), link) for text, date, link in rows if text.strip()]
