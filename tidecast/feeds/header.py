"""Which column of a user's table is which."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.settings import Format

Headings = Mapping[str, Sequence[str]]  # our name for a column, and its spellings from best to worst

KEYS: Headings = {
    "clock": ["time", "时间", "minute"],  # unless it is the only column that could be the date
    "date": [
        *["date", "tradedate", "tradingdate", "tradingday", "datetime", "tradetime", "timestamp", "day", "dates"],
        *["observationdate", "trddt", "dtyyyymmdd", "timekey", "opentime", "日期", "交易日期", "交易日", "交易时间"],
        *["日期时间", "年月日", "净值日期", "time", "时间"],
    ],
    "symbol": [
        *["symbol", "ticker", "tscode", "code", "instrument", "stock", "stockcode", "stockid", "stkcd", "windcode"],
        *["thscode", "orderbookid", "股票代码", "证券代码", "指数代码", "基金代码", "代码"],
        *["股票代号", "证券代号", "股份代号", "代号"],
    ],
}
# The traditional characters that headings use, so that each name is listed once.
SIMPLIFIED = str.maketrans(
    "開盤價額時間證碼號稱簡復複權數總調後淨單幣萬億張態狀買賣貨漲進",
    "开盘价额时间证码号称简复复权数总调后净单币万亿张态状买卖货涨进",
)
CODE = re.compile(r"\^?[A-Z\d][A-Z\d.=-]*|[a-z]{2}\.?\d{6}")  # a heading that is a symbol
QUALIFIED = re.compile(r"\('(.*)', '(.*)'\)|([^_]+)_([^a-z]+)|([^a-z]+)[._](.+)")  # Close_AAPL and its kind


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]  # as written
    columns: dict[int, str]  # our name for each place that we know
    symbols: dict[int, str] = field(default_factory=dict)  # of the places that hold one symbol's figures
    title: str = ""  # what stands above it
    guessed: bool = False  # from the cells, for want of headings

    @cached_property
    def written(self) -> dict[str, str]:
        return {ours: self.cells[place].strip() or f"column {place + 1}" for place, ours in self.columns.items()}


@dataclass(frozen=True)
class Form:
    """A kind of table. It must have the `key` column, and one of those `needed`."""

    headings: Headings
    key: str
    needed: Sequence[str]
    format: Format = field(default_factory=Format)
    figures: Sequence[str] = ()  # the columns known to hold numbers

    @property
    def of_bars(self) -> bool:
        """Only they may come with no header, or with symbols side by side."""
        return "close" in self.needed

    @property
    def example(self) -> str:
        own = [column for column in self.headings if column not in KEYS]
        return ",".join(dict.fromkeys([self.key, "symbol", *own[:5]]))

    @cached_property
    def spellings(self) -> Headings:
        for ours in self.format.headings or {}:
            if ours not in self.headings:
                raise TidecastError(f"data.headings: {ours} is no column of ours. {suggest(ours, self.headings)}")
        return {ours: [simplify(name) for name in names] for ours, names in self.headings.items()}

    def locate(self, cells: Sequence[object]) -> dict[int, str]:
        """Our name for each place in the header that we know."""
        told = self.format.headings or {}
        stated = {place: ours for ours, heading in told.items() for place in places_of(heading, cells)[:1]}
        places = {simplify(heading): place for place, heading in enumerate(cells) if place not in stated}
        found = {ours: [places[s] for s in names if s in places] for ours, names in self.spellings.items()}
        return {matches[0]: ours for ours, matches in found.items() if matches and ours not in told} | stated

    def fits(self, columns: Mapping[int, str]) -> bool:
        return self.key in columns.values() and bool(set(self.needed) & set(columns.values()))

    def read(self, cells: Sequence[str], symbols: Sequence[str] = ()) -> Header:
        """`symbols` is a second row of the header, with the symbol of each column."""
        columns = self.locate(cells)
        if self.of_bars and not self.fits(columns) and not symbols:
            cells, symbols = self.unfold(cells, columns)
            columns = self.locate(cells)
        keys = {place: ours for place, ours in columns.items() if ours in KEYS}
        owners = {place: symbol for place, symbol in enumerate(symbols[: len(cells)]) if symbol and place not in keys}
        if not owners:
            return Header(cells, columns)
        for symbol in dict.fromkeys(owners.values()):
            places = [place for place in owners if owners[place] == symbol]
            keys |= {places[own]: ours for own, ours in self.locate([cells[place] for place in places]).items()}
        return Header(cells, keys, owners)

    def unfold(self, cells: Sequence[str], columns: Mapping[int, str]) -> tuple[Sequence[str], Sequence[str]]:
        """Headings that hold a symbol, alone over its closes or beside the column's name, as two rows."""
        names, symbols = list(cells), [""] * len(cells)
        others = [place for place, cell in enumerate(cells) if cell.strip() and columns.get(place) not in KEYS]
        if self.key not in columns.values() or any(place in columns for place in others):
            return cells, ()
        for place in others:
            if pair := QUALIFIED.fullmatch(cells[place].strip()):
                name, symbol = sorted((part for part in pair.groups() if part is not None), key=self.is_unknown)
                if not self.is_unknown(name):
                    names[place], symbols[place] = name, symbol
        if not any(symbols) and all(CODE.fullmatch(cells[place].strip()) for place in others):
            for place in others:
                names[place], symbols[place] = "close", cells[place].strip()
        return names, symbols

    def is_unknown(self, heading: str) -> bool:
        return not self.locate([heading])

    def check(self, name: str, header: Header) -> Header:
        seen = ", ".join(header.cells[:20])[:300]
        for ours, heading in (self.format.headings or {}).items():
            if heading and ours not in header.columns.values():
                raise TidecastError(f"{name}: data.headings takes {ours} from {heading}, which is not among {seen}.")
        for wanted in ([self.key], self.needed):
            if not set(wanted) & set(header.columns.values()):
                names = wanted[0] if self.of_bars else " or ".join(wanted)
                setting = f', or set data.headings = {{ {names} = "its heading" }}' if self.of_bars else ""
                raise TidecastError(f"{name}: no {names} column among {seen}. Name one of them {names}{setting}.")
        simple = [(simplify(heading), header.symbols.get(place)) for place, heading in enumerate(header.cells)]
        for place, ours in header.columns.items():
            if simple[place][0] and simple.count(simple[place]) > 1 and ours not in (self.format.headings or {}):
                raise TidecastError(f"{name}: two columns could be {ours}. Remove or rename one.")
        return header


def places_of(heading: str | int, cells: Sequence[object]) -> list[int]:
    if isinstance(heading, int):
        return [heading - 1] if 0 < heading <= len(cells) else []
    return [place for place, cell in enumerate(cells) if heading and str(cell).strip().lower() == heading.lower()]


@lru_cache(4096)
def simplify(heading: object) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", plain(str(heading)[:500]))


def plain(text: str) -> str:
    """In small letters of normal width, and simplified characters."""
    return unicodedata.normalize("NFKC", text).lower().translate(SIMPLIFIED)
