"""One spelling for each instrument, and the market and board that its code tells."""

import re
from dataclasses import dataclass
from typing import Literal

Market = Literal["cn", "hk", "us", "plain"]

# Symbols end up in pages and spreadsheets, so they hold no markup and never start a formula.
PRINTABLE = re.compile(r"[\w^][\w^.=&/:()# -]{0,59}")
A_SHARE = re.compile(r"(?:(SH|SZ|BJ)[.#]?)?(\d{6})(?:\.(SH|SS|XSHG|SZ|XSHE|BJ|BJSE))?")
HONG_KONG = re.compile(r"(\d{1,5})\.HK")
SIMULATED = re.compile(r"SIM\d{3,}\.SH")
US_TICKER = re.compile(r"[A-Z]{1,5}([.-][A-C])?")
EXCHANGES = {"SS": "SH", "XSHG": "SH", "XSHE": "SZ", "BJSE": "BJ"}
BOARDS = {
    "SH": {"000": "index", "60": "main", "68": "star", "5": "etf"},
    "SZ": {"399": "index", "00": "main", "30": "chinext", "15": "etf"},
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

    @property
    def simulated(self) -> bool:
        """Told by the symbol, so that the label survives a trip through a file."""
        return bool(SIMULATED.fullmatch(self.symbol))

    @property
    def venue(self) -> str:
        """The board and the exchange, on which fees depend."""
        return f"{self.board}.{'SZ' if self.symbol.endswith('.SZ') else 'SH'}"


def identify(name: str, market: Market | None = None) -> Instrument:
    """Reads any common spelling. `market` overrules the code. Raises ValueError with the cure."""
    name = name.strip().upper()
    if not PRINTABLE.fullmatch(name):
        raise ValueError(f"{name[:60]!r} cannot be a symbol. Use letters and digits, as in 600519.SH or AAPL.")
    if name.isdigit() and len(name) < 6 and market != "plain":
        if market not in ("cn", "hk"):
            raise ValueError(
                f"symbol {name} could be from Hong Kong, or an A-share code that lost its zeros. "
                'Write it in full, as in 0700.HK or 000001.SZ, or set data.market = "cn".'
            )
        name = name.zfill(6) if market == "cn" else f"{name}.HK"
    told = from_code(name)
    if market is None or market == told.market:
        return told
    usual_board = "main" if market == "cn" else market
    return Instrument(told.symbol, market, "index" if told.board == "index" else usual_board)


def from_code(name: str) -> Instrument:
    if a_share := A_SHARE.fullmatch(name):
        before, code, after = a_share.groups()
        stated = before or EXCHANGES.get(after, after)
        # A bare 000001 is the Shenzhen stock, not the Shanghai index.
        for exchange in [stated] if stated else ["SZ", "SH", "BJ"]:
            for prefix, board in BOARDS[exchange].items():
                if code.startswith(prefix):
                    return Instrument(f"{code}.{exchange}", "cn", board)
        if stated:
            return Instrument(f"{code}.{stated}", "cn", "main")
    if SIMULATED.fullmatch(name):
        return Instrument(name, "cn", "main")
    if hong_kong := HONG_KONG.fullmatch(name):
        return Instrument(f"{int(hong_kong[1]):04}.HK", "hk", "hk")
    if name.startswith("^") or name in INDICES:
        return Instrument(name, INDICES.get(name.lstrip("^"), "plain"), "index")
    return Instrument(name, "us", "us") if US_TICKER.fullmatch(name) else Instrument(name, "plain", "plain")
