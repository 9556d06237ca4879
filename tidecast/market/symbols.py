"""One spelling for each instrument, and the market and board that its code tells."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from typing import Any, Literal

Market = Literal["cn", "hk", "us", "plain"]

# Symbols end up in pages and spreadsheets, so they hold no markup and never start a formula.
PRINTABLE = re.compile(r"[\w^][\w^.=&/:()# -]{0,59}")
EXCHANGES = {
    **dict.fromkeys(["SH", "SS", "SSE", "SHSE", "XSHG"], "SH"),
    **dict.fromkeys(["SZ", "SZSE", "XSHE"], "SZ"),
    **dict.fromkeys(["BJ", "BSE", "BJSE"], "BJ"),
}
A_SHARE = re.compile(r"(?:({0})[.#:_]?)?(\d{{6}})(?:[._]?({0}))?".format("|".join(EXCHANGES)))
HONG_KONG = re.compile(r"(\d{1,5})\.(?:HK|XHKG|SEHK)|(?:HK|HKEX)[.:]?(\d{1,5})|(0\d{4})")
SIMULATED = re.compile(r"SIM\d{3,}\.SH")
US_TICKER = re.compile(r"(?:US\.|NASDAQ:|NYSE:)?([A-Z]{1,5})(?:[.-]([A-C]))?(?:\.(?:US|O|OQ|N))?")
BOARDS = {
    "SH": {"000": "index", "60": "main", "68": "star", "5": "etf", "900": "b-share", "11": "bond"},
    "SZ": {
        "399": "index",
        "00": "main",
        "30": "chinext",
        **dict.fromkeys(["15", "16", "18"], "etf"),
        "20": "b-share",
        "12": "bond",
    },
    "BJ": {"899": "index", "920": "bse", "43": "bse", "83": "bse", "87": "bse"},
}
INDICES: dict[str, Market] = {
    **dict.fromkeys(["SPX", "GSPC", "DJI", "IXIC", "NDX", "RUT"], "us"),
    "HSI": "hk",
    "N225": "plain",
}


@dataclass(frozen=True)
class Instrument:
    symbol: str
    market: Market
    board: str  # a table in rules.toml
    currency: str | None = None  # where the code or the user tells it
    name: str = ""
    listed: date | None = None
    delisted: date | None = None
    rules: dict[str, Any] = field(default_factory=dict)  # its own, such as a lot

    @property
    def simulated(self) -> bool:
        """Told by the symbol, so that the label survives a trip through a file."""
        return bool(SIMULATED.fullmatch(self.symbol))

    @property
    def venue(self) -> str:
        """The board and the exchange, on which fees depend."""
        return f"{self.board}.{'SZ' if self.symbol.endswith('.SZ') else 'SH'}"


@lru_cache(100_000)
def identify(name: str, market: Market | None = None) -> Instrument:
    """Reads any common spelling. `market` overrules the code. Raises ValueError with the cure."""
    name = name.strip().upper()
    if not PRINTABLE.fullmatch(name):
        raise ValueError(f"{name[:60]!r} cannot be a symbol. Use letters and digits, as in 600519.SH or AAPL.")
    if name.isdigit() and len(name) < 6:
        if market in ("cn", "hk"):
            name = name.zfill(6) if market == "cn" else f"{name}.HK"
        elif market != "plain" and not HONG_KONG.fullmatch(name):
            raise ValueError(
                f"symbol {name} could be from Hong Kong, or an A-share code that lost its zeros. "
                'Write it in full, as in 0700.HK or 000001.SZ, or set data.market = "cn".'
            )
    told = from_code(name)
    if market is None or market == told.market:
        return told
    board = "index" if told.board == "index" else "main" if market == "cn" else market
    # Any short word passes for a US ticker, so another market's word outweighs it.
    currency = None if told.market == "us" and market != "plain" else told.currency
    return replace(told, market=market, board=board, currency=currency)


def from_code(name: str) -> Instrument:
    if a_share := A_SHARE.fullmatch(name):
        before, code, after = a_share.groups()
        stated = EXCHANGES.get(before or after) or ("SH" if code == "000300" else None)  # no stock has the CSI 300's
        # A bare 000001 is the Shenzhen stock, not the Shanghai index.
        for exchange in [stated] if stated else ["SZ", "SH", "BJ"]:
            for prefix, board in BOARDS[exchange].items():
                if code.startswith(prefix):
                    currency = "CNY" if board != "b-share" else "USD" if exchange == "SH" else "HKD"
                    return Instrument(f"{code}.{exchange}", "cn", board, currency)
        if stated:
            return Instrument(f"{code}.{stated}", "cn", "main", "CNY")
    if SIMULATED.fullmatch(name):
        return Instrument(name, "cn", "main")
    if hong_kong := HONG_KONG.fullmatch(name):
        number = int(next(filter(None, hong_kong.groups())))
        return Instrument(f"{number:04}.HK", "hk", "hk", "CNY" if number // 10_000 == 8 else "HKD")
    if name.startswith("^") or name in INDICES:
        return Instrument(name, INDICES.get(name.lstrip("^"), "plain"), "index")
    if ticker := US_TICKER.fullmatch(name):
        return Instrument(".".join(filter(None, ticker.groups())), "us", "us", "USD")
    return Instrument(name, "plain", "plain")


def spelled(name: str, market: Market | None = None) -> str:
    """Our spelling, or the name as it is if it can be no symbol."""
    try:
        return identify(name, market).symbol
    except ValueError:
        return name
