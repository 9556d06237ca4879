"""Which column of a user's table is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tidecast.errors import TidecastError

Headings = Mapping[str, Sequence[str]]  # our name for a column, and its spellings from best to worst

KEYS: Headings = {
    "clock": ["time", "时间"],  # unless it is the only column that could be the date
    "date": ["date", "tradedate", "datetime", "tradetime", "timestamp", "day", "time", "日期", "交易日期", "时间"],
    "symbol": ["symbol", "ticker", "tscode", "code", "instrument", "stock", "股票代码", "证券代码", "代码"],
}


@dataclass(frozen=True)
class Form:
    """A kind of table. It must have the `key` column, and one of those `needed`."""

    headings: Headings
    key: str
    needed: Sequence[str]

    @property
    def example(self) -> str:
        own = [column for column in self.headings if column not in KEYS]
        return ",".join(dict.fromkeys([self.key, "symbol", *own[:5]]))

    def locate(self, header: Sequence[object]) -> dict[int, str]:
        """Our name for each place in the header that we know."""
        places = {simplify(heading): place for place, heading in enumerate(header)}
        found = {ours: [places[s] for s in spellings if s in places] for ours, spellings in self.headings.items()}
        return {matches[0]: ours for ours, matches in found.items() if matches}

    def check(self, name: str, header: Sequence[object]) -> None:
        columns = self.locate(header)
        for wanted in ([self.key], self.needed):
            if not set(wanted) & set(columns.values()):
                seen, names = ", ".join(map(str, header[:20])), " or ".join(wanted)
                raise TidecastError(f"{name}: no {names} column among {seen}. Name one of them {names}.")
        simple = [simplify(heading) for heading in header]
        for place, ours in columns.items():
            if simple.count(simple[place]) > 1:
                raise TidecastError(f"{name}: two columns could be {ours}. Remove or rename one.")


def simplify(heading: object) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", str(heading).lower())
