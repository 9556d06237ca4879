"""Polling, from a local server and a fake Eastmoney, into the archive."""

import gzip
import json
import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import A
from typer.testing import CliRunner

from tidecast.cli import app
from tidecast.errors import TidecastError
from tidecast.feeds.news import eastmoney
from tidecast.feeds.news.archive import as_health, transaction
from tidecast.feeds.news.load import load_headlines
from tidecast.feeds.news.polling import fetch_news
from tidecast.feeds.news.settings import Sources
from tidecast.market.symbols import identify
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.config_file import load_config

NOW = datetime(2024, 1, 29, 2, tzinfo=UTC)
INSTRUMENTS = [identify(A), identify("600519")]
ARCHIVE = Path("news.sqlite")


@pytest.fixture(autouse=True)
def now_is_no_rehearsal(monkeypatch):
    monkeypatch.setattr("tidecast.feeds.news.polling.A_MOMENT", timedelta.max)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages[self.path.partition("?")[0]]
        self.server.asked.append(self.headers)
        with suppress(OSError):
            page(self) if callable(page) else self.answer(page)

    def answer(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked, server.closing = {}, [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def serve(server):
    def serve(page, path="/feed"):
        server.pages[path] = page
        return f"http://127.0.0.1:{server.server_port}{path}"

    return serve


def rss(*items, encoding="utf-8", declared=True):
    tags = ["".join(f"<{tag}>{text}</{tag}>" for tag, text in item.items()) for item in items]
    start = f'<?xml version="1.0" encoding="{encoding}"?>' * declared + '<rss version="2.0"><channel>'
    return (start + "".join(f"<item>{item}</item>" for item in tags) + "</channel></rss>").encode(encoding)


def poll(feeds=(), days=0, **settings):
    return fetch_news(Sources(rss=feeds, **settings), INSTRUMENTS, "cn", NOW + timedelta(days))


def archived(**settings):
    return load_headlines(Sources(archive=ARCHIVE, **settings), INSTRUMENTS, "cn").table


def test_a_story_is_known_when_first_seen_whatever_it_claims(serve):
    sure = ["2024/01/28 14:30:00", "Sun, 28 Jan 2024 14:30:00 CST", "2024年1月28日 14:30", "2024-01-28T06:30:00Z"]
    sure += ["Sun, 28 Jan 2024 15:30:00+0900", "Sun, 28 Jan 2024 14:30 GMT+8", "28 Jan 2024 14:30:00 +0800 (CST)"]
    unsure = ["", "yesterday", "Thu, 01 Jan 1970 08:00:00 +0800", "2024-01", "2131-01-01 10:00", "2024-01-28 14:30 XYZ"]
    poll(serve(rss(*({"title": f"story {n}", "pubDate": date} for n, date in enumerate(sure + unsure)))))
    table = archived()
    assert table["published"].tolist() == [pd.Timestamp("2024-01-28 06:30Z")] * len(sure) + [NOW] * len(unsure)
    assert (table["known_at"] == NOW).all()


def test_first_seen_is_after_the_answer_and_never_before_an_earlier_poll(serve):
    answered = []

    def page(handler):
        answered.append(datetime.now(UTC))
        handler.answer(rss({"title": f"story {len(answered)}"}))

    fetch_news(Sources(rss=serve(page)), INSTRUMENTS, "cn")
    poll(serve(page))
    assert [moment >= answered[0] for moment in archived()["known_at"]] == [True, True]


def test_a_rehearsal_files_no_story_from_after_its_clock(serve):
    def page(handler):
        items = ({"title": f"story {day}", "pubDate": f"2024-01-{day} 10:00"} for day in (28, 31))
        handler.answer(rss(*items), 304 if handler.headers["If-None-Match"] else 200, ETag="1")

    assert [poll(serve(page), day)[0].new for day in (0, 5)] == [1, 1]
    assert archived()["known_at"].tolist() == [NOW, NOW + timedelta(5)]


def test_a_rehearsal_files_no_undated_story(serve, monkeypatch):
    url = serve(rss({"title": "no date"}))
    monkeypatch.setattr("tidecast.feeds.news.polling.A_MOMENT", timedelta(minutes=5))
    assert [poll(url, day)[0].new for day in (0, (datetime.now(UTC) - NOW) / timedelta(1))] == [0, 1]


def test_atom_with_its_own_zone_and_symbols(serve):
    entry = '<title type="html">&lt;b&gt;Q&amp;amp;A&lt;/b&gt;</title><updated>2024-01-28T14:30:00</updated>'
    url = serve(f'<feed xmlns="http://www.w3.org/2005/Atom"><entry>{entry}</entry></feed>'.encode())
    (health,) = poll({"url": url, "timezone": "Europe/Paris", "symbols": [600519, "600030"]})
    assert (health.new, health.error) == (1, None)
    assert archived().iloc[:, 1:4].to_numpy().tolist() == [[pd.Timestamp("2024-01-28 13:30Z"), "600519.SH", "Q&A"]]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("贵州茅台", "gb2312"), ("騰訊控股", "big5"), ("PureZero™", "utf-8"), ("Nestlé", "windows-1252"), ("Ц", "utf-16")],
)
def test_declared_encodings(serve, text, encoding):
    poll(serve(rss({"title": text}, encoding=encoding)))
    assert archived()["text"].tolist() == [text]


def test_the_xmls_encoding_serves_where_the_servers_is_wrong(serve):
    for text, encoding in (("Nestlé", "windows-1252"), ("贵州茅台", "gb2312")):
        body = rss({"title": text}, encoding=encoding)
        poll(serve(lambda handler, body=body: handler.answer(body, Content_Type="text/xml; charset=utf-8")))
    assert archived()["text"].tolist() == ["Nestlé", "贵州茅台"]


@pytest.mark.parametrize("chardet", [None, lambda _: "KOI8-R"])
def test_undeclared_gbk_is_never_archived_as_garbage(serve, monkeypatch, chardet):
    monkeypatch.setattr("feedparser.encodings.lazy_chardet_encoding", chardet)  # it asks chardet, if that is installed
    bodies = [rss({"title": title}, encoding="gbk", declared=False) for title in ("贵州茅台", "浦发银行")]
    url = serve(bodies[0])
    assert 'encoding = "gbk"' in poll(url)[0].error
    poll({"url": url, "encoding": "gbk"})
    poll(serve(lambda handler: handler.answer(bodies[1], Content_Type="text/xml; charset=GBK")), 1)
    assert archived()["text"].tolist() == ["贵州茅台", "浦发银行"]


def test_one_story_in_three_polls_and_again_months_later(serve):
    def listed(day):
        link = f"https://example.com/a?utm_source={day}"
        return serve(rss({"title": "Rates held", "link": link, "pubDate": (NOW + timedelta(day)).isoformat()}))

    assert [poll(listed(day), day)[0].new for day in (0, 1, 9, 100)] == [1, 0, 0, 1]
    assert archived()["known_at"].tolist() == [NOW, NOW + timedelta(100)]


def test_a_reprint_that_stays_listed_never_becomes_news(serve):
    feeds = [
        serve(rss({"title": title, "link": f"https://example.com/{n}", "pubDate": f"2024-01-28 1{n}:00"}), f"/{n}")
        for n, title in enumerate(["Rates held", "Rates held!"])
    ]
    assert [sum(health.new for health in poll(feeds, day)) for day in (0, 5, 200)] == [1, 0, 0]


def test_an_edited_title_changes_nothing_but_a_shared_id_hides_nothing(serve):
    poll(serve(rss({"title": "Profit rises", "guid": 1, "pubDate": "2024-01-28 10:00"})))
    poll(serve(rss({"title": "Profit rises 5%", "guid": 1, "pubDate": "2024-01-28 10:00"})), 10)
    poll(serve(rss({"title": "One", "guid": 2}, {"title": "Two", "guid": 2})), 11)
    assert archived()["text"].tolist() == ["Profit rises", "One", "Two"]


def test_flashes_on_one_page_are_separate_stories(serve):
    poll(serve(rss(*({"title": f"flash {n}", "guid": f"https://example.com/live#{n}"} for n in (1, 2)))))
    assert archived()["text"].tolist() == ["flash 1", "flash 2"]


def test_conditional_requests_redirects_and_gzip(serve, server):
    changed = "Sun, 28 Jan 2024 06:30:00 GMT"

    def page(handler):
        if handler.headers["If-None-Match"] == '"v1"':
            return handler.answer(status=304)
        body = gzip.compress(rss({"title": "x"}))
        return handler.answer(body, ETag='"v1"', Last_Modified=changed, Content_Encoding="gzip")

    serve(page)
    url = serve(lambda handler: handler.answer(status=301, Location="/feed"), "/old")
    assert [(health.new, health.error) for day in range(3) for health in poll(url, day)] == [
        (1, None),
        *[(0, None)] * 2,
    ]
    assert [headers["If-Modified-Since"] for headers in server.asked[1::2]] == [None, changed, changed]


def test_a_feed_that_never_finishes_times_out(serve, server):
    def trickle(start):
        def page(handler):
            handler.wfile.write(start)
            while not server.closing.wait(0.02):
                handler.wfile.write(b"x")

        return page

    pages = [lambda _: server.closing.wait(), trickle(b"HTTP/1.0 200 OK\r\nX: "), trickle(b"HTTP/1.0 200 OK\r\n\r\n")]
    start = time.monotonic()
    feeds = poll([serve(page, f"/{n}") for n, page in enumerate(pages)], timeout=0.3)
    assert [health.error[:7] for health in feeds] == ["timeout"] * 3
    assert time.monotonic() - start < 5


def test_bad_feeds_are_named_and_stop_no_other(serve):
    huge = b" " * (11 << 20)
    pages = {
        "an HTML page": b"<html><body>Sign in</body></html>",
        "a sitemap": b'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"/>',
        "empty": b"",
        "broken": b'<rss version="2.0"><channel><tit',
        "HTTP 503": lambda handler: handler.answer(status=503),
        "too large": huge,
        "over 10 MiB": lambda handler: handler.answer(gzip.compress(huge, 1), Content_Encoding="gzip"),
        "over 5,000 stories": rss(*[{"title": "x"}] * 5001),
        "redirects": lambda handler: handler.answer(status=302, Location=handler.path),
        "RemoteProtocolError": lambda handler: handler.answer(b"<rss", Content_Length=99),
    }
    urls = [serve(page, f"/{n}") for n, page in enumerate(pages.values())]
    *bad, good, files = poll([*urls, serve(rss({"title": "R&D"}))], files="absent.csv")
    assert [cause for cause, health in zip(pages, bad, strict=True) if cause not in health.error] == []
    assert (good.new, archived()["text"].tolist()) == (1, ["R&D"])
    assert "No file matches" in files.error
    with transaction(ARCHIVE) as archive:
        assert set(map(as_health, archive.execute("SELECT * FROM feeds"))) == {*bad, good, files}


def test_health_remembers_the_last_success(serve):
    poll(serve(rss()))
    (health,) = poll(serve(b""), 1)
    assert (health.polled, health.succeeded) == (NOW + timedelta(1), NOW)


def test_a_token_is_sent_but_never_kept(serve, server, caplog):
    caplog.set_level(logging.INFO)
    good = serve(rss({"title": "x", "link": "https://example.com/?key=s3cret", "guid": "s3cret"}), "/s3cret")
    urls = [good.replace("//", "//me:s3cret@") + "?key=s3cret", serve(lambda _: None, "/bad") + "?key=s3cret"]
    feeds = poll(urls)
    assert [health.new for health in feeds] == [1, 0]
    assert any(headers["Authorization"] for headers in server.asked)
    news = {"rss": urls, "aliases": {A: "浦发"}}
    Path("saved.toml").write_text(
        dump_config(load_config({"data": {"bars": "sample:nasdaq"}, "news": news})[0])[0], "utf-8"
    )
    with pytest.raises(TidecastError, match=r"news\.rss cannot be used") as refusal:
        load_config({"news": {"rss": "example.com/?key=s3cret"}})
    assert "s3cret" not in f"{feeds} {caplog.text} {refusal.value} {Sources(rss=urls)}"
    assert not [path for path in Path().rglob("*.*") if b"s3cret" in path.read_bytes()]

    saved = load_config("saved.toml")[0].news
    assert load_headlines(saved, INSTRUMENTS, "cn").table["known_at"].dt.day.tolist() == [29]
    assert "was hidden" in fetch_news(saved, INSTRUMENTS, "cn")[0].error


def history(*rows):
    return pd.DataFrame(rows, columns=["time", "text"])


def test_history_joins_the_archive_and_the_earliest_copy_counts(serve):
    files = history(("2024-01-28 14:30", "Rates held")).assign(score=0.5)
    url = serve(rss({"title": "Rates held"}))
    assert [poll(url, day, files=files)[1].new for day in (0, 1)] == [1, 0]
    for table in (archived(), archived(files=files)):
        assert table[["known_at", "score"]].to_numpy().tolist() == [[pd.Timestamp("2024-01-28 06:30Z"), 0.5]]


def test_a_corrected_time_does_not_live_on_in_the_archive():
    first, last = ("2024-01-01 10:00", "first"), ("2024-01-20 10:00", "last")
    poll(files=history(first, ("2024-01-05 10:00", "typo"), last))
    settings = {"files": history(first, ("2024-01-15 10:00", "typo"), last), "timezone": "UTC"}
    right = [pd.Timestamp(f"2024-01-{day} 10:00Z") for day in ("01", "15", "20")]
    assert archived(**settings)["known_at"].tolist() == right
    poll(**settings)
    assert archived()["known_at"].tolist() == right


def test_a_file_that_moves_on_takes_nothing_from_the_archive():
    for day in (5, 6, 20):
        poll(files=history((f"2024-01-{day:02} 10:00", "Market wrap")))
    assert archived()["known_at"].dt.day.tolist() == [5, 20]


@pytest.mark.parametrize(("change", "cause"), [("user_version = 2", "newer"), ("application_id = 0", "not a news")])
def test_another_format_is_refused_untouched(change, cause):
    poll()
    with closing(sqlite3.connect(ARCHIVE)) as archive:
        archive.execute(f"PRAGMA {change}")
    before = ARCHIVE.read_bytes()
    for use in (poll, archived):
        with pytest.raises(TidecastError, match=cause):
            use()
    assert ARCHIVE.read_bytes() == before


def test_an_archive_whose_first_poll_was_killed_is_empty():
    ARCHIVE.touch()
    assert archived().empty
    assert ARCHIVE.read_bytes() == b""


def test_akshare(monkeypatch, server):
    pytest.importorskip("akshare")
    asked = []

    def get(url, params, headers):
        code = json.loads(params["param"])["keyword"]
        asked.append(code)
        if code == "600001":
            server.closing.wait()
        if code not in (A[:6], "600519"):
            raise ConnectionError
        story = {
            "date": "2024-01-28 14:30:00",
            "title": "<em>浦发</em>获批",
            "content": "",
            "mediaName": "",
            "code": "1",
        }
        stories = [story] if code == A[:6] else []
        return SimpleNamespace(text=f"{params['cb']}({json.dumps({'result': {'cmsArticleWebOld': stories}})})")

    monkeypatch.setattr("akshare.news.news_stock.requests", SimpleNamespace(get=get))
    monkeypatch.setattr(eastmoney, "PAUSE", 0)
    assert [(health.new, health.error) for health in poll(akshare=True)] == [(1, None), (0, None)]
    assert archived().iloc[0, :4].tolist() == [NOW, pd.Timestamp("2024-01-28 06:30Z"), A, "浦发获批"]
    errors = [health.error for health in poll(akshare=[600001, 600002, 600003, 600004], timeout=0.3)]
    assert [error.split()[0] for error in errors] == ["timeout:", "no", "no", "not"]
    assert asked[2:] == ["600001", "600002", "600003"]


def test_the_command_keeps_the_archive_beside_the_config(serve):
    Path("project").mkdir()
    Path("project/config.toml").write_text(
        f'[data]\nsource = "baostock"\nsymbols = "{A}"\n[news]\nrss = "{serve(rss({"title": "x"}))}"\n'
    )
    done = CliRunner().invoke(app, ["news", "fetch", "project/config.toml"])
    assert (done.exit_code, done.output.splitlines()[0][-7:]) == (0, ": 1 new")
    failed = CliRunner().invoke(app, ["news", "fetch", "project/config.toml", "--set", f"news.rss={serve(b'')}"])
    assert (failed.exit_code, failed.output[:4]) == (1, "FAIL")
    assert list(Path().rglob("*.sqlite")) == [Path("project/news.sqlite")]


def test_real_feeds(serve, real_data):
    urls = [serve(path.read_bytes(), f"/{path.name}") for path in sorted((real_data / "news/feeds").glob("*.xml"))]
    sources = Sources(rss=urls)
    first, second = (fetch_news(sources, [], "cn", datetime(2026, month, 1, tzinfo=UTC)) for month in (4, 9))
    assert [health.new for health in first] == [8, 0, 30, 100, 27, 50]  # two of TechWeb's 29 have no text
    assert "sitemap" in first[1].error
    assert sum(health.new for health in second) == 0
    table = archived()
    assert table["published"].min().year == 2005
    assert pd.Timestamp("2005-12-27 04:08:54Z") in set(table["published"])
    assert (table["published"] == table["known_at"]).sum() == 6  # dated 1970
    assert "Canada's labor market dips sharply in February, unemployment rate up" in set(table["text"])
