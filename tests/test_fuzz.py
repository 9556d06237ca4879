"""Damaged input gives a result or a TidecastError, and never a wrong figure. FUZZ_ROUNDS=2000 runs for longer."""

import io
import json
import os
import random
import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from helpers import A, B, bars, panel_of, random_walk
from safetensors import safe_open
from safetensors.numpy import save_file

import tidecast
from tidecast import TidecastError
from tidecast.feeds.news import rss
from tidecast.feeds.news.history import read_history
from tidecast.feeds.numerals import parse_numbers, tidy
from tidecast.feeds.scores import load_scores
from tidecast.feeds.texts import read_examples
from tidecast.market.symbols import identify
from tidecast.models import sentiment
from tidecast.models.sentiment.storage import as_bytes
from tidecast.workflows import saved
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.config_file import load_config
from tidecast.workflows.experiments.grid import parse_grid, variants_of

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 12))
ZONE = ZoneInfo("Asia/Shanghai")
ODD = [
    *["", " ", "\0", "\r", "\n", "\t", '"', "'", ",", ";", "=", "[", "]", "{", "}", "<", "&", "\\", "*", "**", "~x"],
    *["0", "-1", "1e308", "1e999", "1e-320", "nan", "inf", "9" * 20, "9" * 5000, "1,5", "1.2.3", "5%", "true", "[]"],
    *["{}", "[[1]]", "²", "٣", "\uff11", "万", "\ufeff", "é", "x" * 300, "0000-00-00", "9999-12-31", "0001-01-01"],
    *["2024-02-30", "24:00", "+99:99", "1677-09-21 00:12", "&#xD800;", "&#99999999999;", "<![", "<!--", "\\u0000"],
]
VALUES = [None, True, -1, 0, 2, 10**30, 0.5, float("nan"), "", "x", "9999-12-31", [], [[]], ["x"], {}, {"name": 1}]
PRICES = f"""date,symbol,open,high,low,close,volume
2024-01-08,{A},10,10.5,9.5,10.2,1000
2024-01-09,{A},10.2,10.6,10,10.4,1200
2024-01-10,{A},10.4,10.5,10,10.1,900
2024-01-08,{B},20,21,19,20.5,500
"""
MINUTES = "time,close\n2024-01-08 09:31:00+08:00,10\n2024-01-08 09:32:00+08:00,10.1\n2024-01-08 09:33:00+08:00,10\n"
FRAME = pd.read_csv(io.StringIO(PRICES))
CONFIG = """[data]
bars = "sample:nasdaq"
start = 2010-01-04
symbols = ["A", "B"]
[model]
name = "ensemble"
members = ["ridge", { name = "gru", window = 5, features = ["returns"] }]
[strategy]
name = "top-k"
k = 2
[rules]
limit = { chinext = 0.1 }
[news]
model = "built-in"
rss = [{ url = "http://127.0.0.1/feed", timezone = "UTC" }]
"""
FEED = """<?xml version="1.0" encoding="utf-8"?><rss version="2.0"><channel><title>News</title><item>
<title>Profit &amp; sales rise</title><link>http://127.0.0.1/1</link><guid>1</guid><source url="x">Wire</source>
<pubDate>Mon, 08 Jan 2024 09:30:00 +0800</pubDate>
<description><![CDATA[<b>Up</b>]]></description></item></channel></rss>
"""


def side_table(key):
    return lambda path: panel_of(FRAME, **{key: path})


def priced(path):
    close = panel_of(path).close
    assert (np.isnan(close) | (np.isfinite(close) & (close > 0))).all()


FILES = {
    "prices": (PRICES, priced),
    "minutes": (MINUTES, priced),
    "scores": (
        f"date,symbol,score\n20240108,{A},0.5\n20240109,{B},-1\n",
        lambda path: load_scores(path, panel_of(FRAME)),
    ),
    "actions": (f"date,symbol,cash,bonus,paid\n2024-01-10,{A},0.1,0,2024-01-11\n", side_table("actions")),
    "members": (f"symbol,start,end\n{A},12/18/2023,1/19/2024\n{B},12/18/2023,\n", side_table("members")),
    "instruments": (
        f"symbol,name,lot,limit,listed,board\n{A},Bank,100,0.1,1999-11-10,main\n",
        side_table("instruments"),
    ),
    "headlines": (
        f"published,symbol,title,score\n2024-01-08 09:30 CST,{A},Profit up,1\n2024-01-08T02:00Z,,Rates cut,\n",
        lambda path: read_history(path, {A}, "cn", ZONE),
    ),
    "texts": ("text,label,date\nProfit up,1,2024-01-08\nLoss,-1,2024-01-09\n", lambda path: read_examples(path, True)),
    "config": (CONFIG, lambda path: dump_config(load_config(path)[0])),
    "feed": (FEED, lambda path: rss.read_feed(rss.decode_feed(path.read_bytes(), None), ZONE)),
}


def damaged(text, chance):
    """A cell, a word or a line is replaced, dropped or doubled."""
    for _ in range(chance.choice([1, 1, 2, 3])):
        parts = re.split(chance.choice([r"([,\n])", r"(\W)", r"(\n)", r'(")', r"( = |\n)"]), text)
        place, odd = chance.randrange(0, len(parts), 2), chance.choice(ODD)
        parts[place] = chance.choice([odd, odd, odd, parts[place] + odd, "", parts[place] * 2, chance.choice(parts)])
        text = "".join(parts)
    return text


def flipped(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 5])):
        content[chance.randrange(len(content))] = chance.randrange(256)
    return bytes(content)


def survive(make, read, rounds=ROUNDS):
    faults = {}
    for seed in range(rounds):
        given = make(random.Random(seed))
        try:
            with suppress(TidecastError):
                read(given)
        except Exception as error:
            faults.setdefault(repr(error)[:60], f"seed {seed}: {error!r:.200} from {given!r:.250}")
    assert not faults, "\n".join(faults.values())


def through(path, read):
    def write_and_read(content):
        path.write_bytes(content)
        read(path)

    return write_and_read


@pytest.mark.parametrize("kind", FILES)
def test_text_files(kind, tmp_path):
    sample, read = FILES[kind]
    read = through(tmp_path / (f"{A}.csv" if kind != "config" else "config.toml"), read)
    read(sample.encode())
    survive(lambda chance: damaged(sample, chance).encode(), read)
    survive(lambda chance: flipped(sample.encode(), chance), read, ROUNDS // 4)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_packed_files(suffix, tmp_path):
    path = tmp_path / f"bars.{suffix}"
    (FRAME.to_parquet if suffix == "parquet" else FRAME.to_excel)(path, index=False)
    priced(path)
    content = path.read_bytes()
    survive(lambda chance: flipped(content, chance), through(path, priced))


@pytest.mark.parametrize(
    ("reference", "text"),
    {"&#xD800;": "\ufffd", "&#99999999999;": "\ufffd", "&#x;": "\ufffd", "&#x8305;": "茅"}.items(),
)
def test_one_bad_character_loses_no_story(reference, text):
    (item,) = rss.read_feed(FEED.replace("&amp;", reference), ZONE)
    assert item.text == f"Profit {text} sales rise"


def test_digits_of_another_script_are_no_number():
    assert parse_numbers(tidy(pd.Series(["٣", "3"])), False)[1].tolist() == [True, False]


def test_overrides():
    keys = (
        "data.bars data.start data.end data.encoding data.timezone data.headings model.name model.features model.path"
    )
    keys += " model.members strategy.name account.cash rules.limit news.model news.rss news.timezone training.refit"
    survive(
        lambda chance: chance.choice(keys.split()) + chance.choice(["=%s", "=[%s]", '="%s"']) % chance.choice(ODD),
        lambda change: dump_config(load_config({"data": {"bars": "sample:nasdaq"}}, [change])[0]),
        10 * ROUNDS,
    )


def test_paths():
    survive(lambda chance: damaged("no-such/a.csv", chance).lstrip("/*"), panel_of, 3 * ROUNDS)


def test_grids():
    grids = ["strategy.k=1..5", "strategy.k=1,2,x", "account.cash=1..100:3:log", "strategy.band=0..0.5"]
    survive(
        lambda chance: ([damaged(chance.choice(grids), chance)], chance.choice([None, 3])),
        lambda given: variants_of(parse_grid(given[0]), given[1], 0),
        10 * ROUNDS,
    )


def test_a_symbols_spelling_is_settled():
    def read(name):
        try:
            symbol = identify(name).symbol
        except ValueError:
            return
        assert identify(symbol).symbol == symbol
        assert not re.search(r"^[-=+@]|[<>\"'\x00-\x1f]", symbol)

    survive(lambda chance: damaged(chance.choice([A, "hk.00700", "BRK-B", "^GSPC"]), chance), read, 20 * ROUNDS)


def test_a_numeral_is_read_as_written_or_refused():
    chance = random.Random(0)
    cells = [
        "".join(chance.choices("0123456789" * 2 + ".,-+e%k$ ", k=chance.randint(1, 7))) for _ in range(99 * ROUNDS)
    ]
    numbers, _ = parse_numbers(tidy(pd.Series(cells)), False)
    assert np.isfinite(numbers).mean() > 0.3
    for cell, number in zip(cells, numbers, strict=True):
        if np.isfinite(number):
            bare = re.sub("[ ,$]", "", cell)
            scale = {"%": Decimal("0.01"), "k": 1000}.get(bare[-1], 1)
            assert number == float(Decimal(bare.rstrip("%k")) * scale), cell


def test_a_date_is_read_as_written():
    forms = ["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]

    def make(chance):
        first = date(1995, 1, 1).toordinal() + chance.randrange(10_000)
        return [date.fromordinal(first + step) for step in (0, 1, 17)], chance.choice(forms)

    def read(given):
        days, form = given
        frame = bars([10] * 3, "X_1").assign(date=[day.strftime(form) for day in days])
        assert panel_of(frame).dates.tolist() == days

    survive(make, read)


def tampered(path, read):
    """One of a safetensors file's arrays or settings is changed."""
    with safe_open(path, "numpy") as stored:
        ((key, text),), names = stored.metadata().items(), sorted(stored.keys())
        whole = {name: stored.get_tensor(name) for name in names}

    def make(chance):
        return chance.random() < 0.5, chance.randrange(1000), chance.randrange(1000)

    def write_and_read(given):
        (setting, where, how), arrays, about = given, dict(whole), json.loads(text)
        if setting:
            places = [(part, name) for part in (about, about.get("model", {})) for name in part]
            part, name = places[where % len(places)]
            part[name] = VALUES[how % len(VALUES)]
        else:
            array = arrays.pop(name := names[where % len(names)])
            changes = [{}, {name[::-1]: array}, {name: array.ravel()[1:]}, {name: np.full(array.shape, np.nan)}]
            arrays |= changes[how % len(changes)]
        save_file(arrays, path, {key: json.dumps(about)})
        read(path)

    read(path)
    survive(make, write_and_read)


def test_saved_models(tmp_path):
    frame, path = random_walk(0, 400), tmp_path / "model.safetensors"
    tidecast.train({"data": {"bars": frame[:350]}, "model": "ridge"}, path)
    panel = panel_of(frame)

    def forecast(path):
        return saved.load(tidecast.Saved(path=path)).forecast(panel, tidecast.Training()).by_seed

    right = forecast(path)
    tampered(path, lambda path: np.testing.assert_array_equal(forecast(path), right))


def test_sentiment_models(tmp_path):
    def read(path):
        assert (np.abs(sentiment.load(path).score(["Profit rises", "Shares fall"])) <= 1).all()

    (path := tmp_path / "sentiment.safetensors").write_bytes(as_bytes(sentiment.builtin()))
    tampered(path, read)
