"""Which instruments a headline names. A miss leaves it market-wide, which does less harm than a false hit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from tidecast.feeds.news.search import Phrases
from tidecast.feeds.news.stories import in_batches, narrow, spelled
from tidecast.market.symbols import Instrument, Market, identify

# Names and tickers that are also ordinary words, places or abbreviations.
EVERYDAY = frozenset(files(__package__).joinpath("everyday.txt").read_text("utf-8").split())
HAN = "\u4e00-\u9fff"
TRIMMINGS = re.compile(
    rf"^(?:The |\*)|(?<=[{HAN}])(?:[AB]|-[A-Z]{{1,3}})$|"
    r"(?:,? (?:& )?(?:inc|incorporated|corp|corporation|co|company|ltd|limited|plc|holdings?|group|class [a-c])\.?)+$",
    re.IGNORECASE,
)
# What makes a name the start of something else: 中国银行间市场, 中国石油大学, 中国软件行业.
RUNS_ON = re.compile(
    r"[间間](?![接歇])|[业業](?![绩績务務主])|[协協学學][会會]|大[学學]|[学學]院|(?:保[险險])?[监監]督管理|"
    r"(?:(?<=[中美英][国國]..)|(?<=[中美英][国國]...))(?:[行产產工][业業]|市[场場](?![份占佔])|[体體]系)"
)
INTRODUCES = re.compile(r"[:(]|公告|披露|股[价份东]")  # after an everyday word, shows that it is the company
QUANTITY = r"(?![.,]\d|[多余餘]?(?:[元万萬亿億手吨噸人户戶辆輛台份点點]|股(?![价價东東票])|[美港欧]元| shares))"
MARKED = r"\$|\((?![A-Z]+:)|(?:NYSE|NASDAQ|Nasdaq|AMEX): ?"
# A quick test of each headline, and the pattern for those that pass it.
CODES = {
    "cn": (r"\pN{6}", rf"(?<![\w.$¥])(?:(?i:SH|SZ|BJ)[.:]?)?\d{{6}}(?:\.[A-Za-z]{{2,4}})?\b{QUANTITY}"),
    "hk": (r"(?i)hk|\pN{5}", r"(?<![\w.])(?:\d{1,5}\.(?:HK|hk)|HK[.:]?\d{4,5}|(?<=\()0\d{4}(?=\)))\b"),
    "us": (
        "[$(:\uff08\uff1a] ?[A-Z]|[A-Z]{4}|[A-Z]{2}\\.[A-C]",
        rf"(?:{MARKED}|\b(?=[A-Z]{{4}}|[A-Z]{{2,3}}\.[A-C]\b))[A-Z]{{1,5}}(?:\.(?:[A-CNO]|OQ|US))?\b(?!\.[A-Z]\b)\)?",
    ),
}
LOWER_CASE = re.compile(rf"[a-z{HAN}]")


def names_of(instrument: Instrument) -> set[str]:
    name = " ".join(narrow(instrument.name).split())
    name = re.sub(rf"(?<=[{HAN}]) (?=[{HAN}A-B])", "", name)  # exchanges pad short names
    names = {name, TRIMMINGS.sub("", name)}
    if name.isascii():
        names |= {form.title() for form in names if name.isupper() and len(form) > 3}
        return {form for form in names if len(form) > 1 and form not in EVERYDAY and form.title() not in EVERYDAY}
    return {form for form in names if len(form) > 1}


class Mentions:
    def __init__(self, instruments: Sequence[Instrument], aliases: Mapping[str, Sequence[str]], market: Market) -> None:
        self.symbols = {instrument.symbol for instrument in instruments}
        self.owners: dict[str, set[str]] = {}
        for instrument in instruments:
            for name in names_of(instrument):
                self.owners.setdefault(name, set()).add(instrument.symbol)
        self.unsure = EVERYDAY & set(self.owners)
        # An alias of an untraded symbol still keeps its words from a shorter name.
        for symbol, names in aliases.items():
            for name in filter(None, (" ".join(narrow(name).split()) for name in names)):
                self.owners.setdefault(name, set()).update({spelled(symbol, market)} & self.symbols)
                self.unsure -= {name}
        self.names = list(self.owners)
        self.phrases = Phrases(self.names)
        markets = {identify(symbol).market for symbol in self.symbols} & set(CODES)
        self.codes = [(CODES[name][0], re.compile(CODES[name][1], re.ASCII)) for name in sorted(markets)]
        self.symbol_of = cache(lambda code: spelled(re.sub(r"[$() ]|AMEX:", "", code), market))

    def in_texts(self, texts: pd.Series) -> pd.Series:
        """The symbols named, under the index of their text."""
        found: list[tuple[int, str]] = []
        for batch, text in in_batches(texts):
            named, ends = list(self.by_name(text)), np.cumsum(batch.str.len().to_numpy() + 1)
            places = batch.index[np.searchsorted(ends, [start for start, _ in named], side="right")]
            found += zip(places.tolist(), (symbol for _, symbol in named), strict=True)
        found += self.by_code(texts)
        pairs = pd.DataFrame(found, columns=["place", "symbol"]).astype({"place": "int64", "symbol": "str"})
        return pairs.drop_duplicates().set_index("place")["symbol"]

    def by_name(self, text: str) -> Iterator[tuple[int, str]]:
        """The longest name wins: 平安银行 is not also 平安."""
        taken = 0
        for start, number in self.phrases.find(text):
            name = self.names[number]
            end = start + len(name)
            if start < taken or joined(text[start - 1 : start], name[0]) or joined(name[-1], text[end : end + 1]):
                continue
            if RUNS_ON.match(text, end) or (name in self.unsure and not introduced(text, start, end)):
                continue
            taken = end
            for symbol in self.owners[name]:
                yield start, symbol

    def by_code(self, texts: pd.Series) -> Iterator[tuple[int, str]]:
        for hint, pattern in self.codes:
            for batch, text in in_batches(texts[texts.str.contains(hint)]):
                for place, line in zip(batch.index.tolist(), text.split("\n"), strict=True):
                    for written in pattern.findall(line):
                        symbol = self.symbol_of(written)
                        if symbol in self.symbols and (symbol[0].isdigit() or is_ticker(written, symbol, line)):
                            yield place, symbol


def joined(left: str, right: str) -> bool:
    """Whether the two characters are of one Latin word or number."""
    pair = left + right
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def introduced(text: str, start: int, end: int) -> bool:
    return not text[start - 1 : start].isalnum() and bool(INTRODUCES.match(text, end))


def is_ticker(written: str, ticker: str, line: str) -> bool:
    """$ALL is one. (F) is, unless it is a word. Bare, it also needs four letters, in a line not all in capitals."""
    if written[0] == "$" or ":" in written or "." in written:
        return True
    bare = written[0] != "(" or written[-1] != ")"
    return ticker not in EVERYDAY and (not bare or (len(ticker) > 3 and bool(LOWER_CASE.search(line))))
