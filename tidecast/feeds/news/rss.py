"""The stories in an RSS or Atom document."""

import html
import io
import re
from collections import Counter
from typing import Any
from zoneinfo import ZoneInfo

import feedparser
from charset_normalizer import from_bytes

from tidecast.errors import TidecastError
from tidecast.feeds.news.filing import Item
from tidecast.feeds.news.stamps import read_claim

MAX_ITEMS = 5_000
MAX_CHARACTERS = 1_000  # of a headline
ENCODINGS = ["utf_8", "gb18030", "big5", "utf_16", "cp1252"]
TRACKING = re.compile(
    r"^https?://|#.*|[?&](?:utm_\w+|\w*clid|\w*cid|spm|scm|ref\w*|from|src|source|siteid|yptr|mod|oc|_)=[^&#]*"
)
BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")  # feedparser would make R&D into R&D;
MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")


def read_feed(body: bytes, zone: ZoneInfo) -> list[Item]:
    # feedparser takes GBK that is not declared for Windows-1252.
    text = str(from_bytes(body, cp_isolation=ENCODINGS, threshold=1.0).best() or "")
    if len(re.findall(r"<(?:item|entry)\b", text)) > MAX_ITEMS or re.search(r"<!ENTITY[^>]{200}", text):
        raise TidecastError(f"too large: over {MAX_ITEMS:,} stories, or an outsize XML entity. Use another feed.")
    # A file, since feedparser would try text or bytes as a URL or a path.
    feed = feedparser.parse(
        io.BytesIO(BARE_AMPERSAND.sub("&amp;", text.strip()).encode()),
        response_headers={"content-type": "application/xml; charset=utf-8"},
        resolve_relative_uris=False,
    )
    if not feed.get("version"):
        start = text[:2000].lower()
        kind = "a sitemap" if "<urlset" in start else "an HTML page" if "<html" in start else "neither RSS nor Atom"
        raise TidecastError(f"not a feed: the answer is {kind if text.strip() else 'empty'}. Check the URL.")
    if feed.bozo and not feed.entries:
        raise TidecastError("not a feed: its XML is broken, and holds no story. Try later.")

    ids = Counter(entry.get("id") for entry in feed.entries)  # one that two stories share identifies neither
    items = [
        Item(
            text=headline(entry),
            published=read_claim(entry.get("published") or dict(entry).get("updated", ""), zone),
            link=TRACKING.sub("", entry.get("link", "")),
            id=TRACKING.sub("", entry.get("id", "")) if ids[entry.get("id")] == 1 else "",
        )
        for entry in feed.entries
    ]
    return [item for item in items if item.text]


def headline(entry: Any) -> str:
    """Plain text. A news flash may have no title, and aggregators append the publisher."""
    text = html.unescape(MARKUP.sub("", entry.get("title") or entry.get("summary", "")))
    return " ".join(text.split()).removesuffix(f" - {entry.get('source', {}).get('title', '').strip()}")[
        :MAX_CHARACTERS
    ]
