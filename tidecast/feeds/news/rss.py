"""The stories in an RSS or Atom document."""

import html
import io
import re
from collections import Counter
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import feedparser
from feedparser.encodings import convert_to_utf8

from tidecast.errors import TidecastError
from tidecast.feeds.news.filing import Item
from tidecast.feeds.news.stamps import read_claim

MAX_ITEMS = 5_000
MAX_CHARACTERS = 1_000  # of a headline
TRACKING = re.compile(
    r"^https?://|#.*|[?&](?:utm_\w+|\w*clid|\w*cid|spm|scm|ref\w*|from|src|source|siteid|yptr|mod|oc|_)=[^&#]*"
)
BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")  # feedparser would make R&D into R&D;
MAX_PROLOGUE = 10_000  # characters before the first tag, on whose square feedparser spends time
NUMBERED = re.compile(r"&#\w+;")  # feedparser fails on one that is no character
MARKUP = re.compile(r"</?[A-Za-z][^<>]*>")


def decode_feed(body: bytes, charset: str | None) -> str:
    """By the server's `charset`, the XML's own, or as Unicode. feedparser's guesses would turn GBK into garbage."""
    found: dict[str, Any] = {}
    with suppress(ValueError):  # from a garbled name of an encoding
        text: bytes = convert_to_utf8({"content-type": f"application/xml; charset={charset or ''}"}, body, found)
    used, declaration = found.get("encoding", ""), body[:200].lower().replace(b"gb2312", b"gb18030")
    if not used or (found.get("bozo") and not used.startswith("utf") and used.encode() not in declaration):
        raise TidecastError('its encoding is not the one it declares. Give the feed one, such as encoding = "gbk".')
    return text.decode(errors="replace").partition("?>")[2]


def read_feed(text: str, zone: ZoneInfo) -> list[Item]:
    if len(re.findall(r"<(?:item|entry)\b", text)) > MAX_ITEMS or re.search(r"<!ENTITY[^>]{200}", text):
        raise TidecastError(f"too large: over {MAX_ITEMS:,} stories, or an outsize XML entity. Use another feed.")
    if (tag := re.search(r"<\w", text := text.strip(), re.ASCII)) and tag.start() > MAX_PROLOGUE:
        raise TidecastError(f"not a feed: no tag in its first {MAX_PROLOGUE:,} characters. Check the URL.")
    text = NUMBERED.sub(valid_reference, BARE_AMPERSAND.sub("&amp;", text))
    # A file, since feedparser would try text or bytes as a URL or a path.
    feed = feedparser.parse(
        io.BytesIO(text.encode(errors="replace")),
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
            id=entry.get("id", "") if ids[entry.get("id")] == 1 else "",  # whole: a flash's may differ only after #
        )
        for entry in feed.entries
    ]
    return [item for item in items if item.text]


def valid_reference(found: re.Match[str]) -> str:
    digits = re.fullmatch(r"&#0*(\d{1,7});|&#x0*([\da-f]{1,6});", found[0], re.ASCII | re.IGNORECASE)
    code = 0 if not digits else int(digits[1]) if digits[1] else int(digits[2], 16)
    return f"&#{code};" if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def headline(entry: Any) -> str:
    """Plain text. A news flash may have no title, and aggregators append the publisher."""
    text = html.unescape(MARKUP.sub("", entry.get("title") or entry.get("summary", "")))
    publisher = entry.get("source", {}).get("title", "").strip()
    return " ".join(text.split()).removesuffix(f" - {publisher}")[:MAX_CHARACTERS]
