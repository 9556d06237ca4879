"""The symbol that a file's name stands for."""

import re

from tidecast.market.symbols import INDICES

CODE_IN_NAME = re.compile(
    r"(?<![A-Z\d])(?:\d{1,5}\.HK|(?:SH|SZ|BJ)[.#]?\d{6}|\d{6}\.(?:SH|SS|SZ|BJ|XSHG|XSHE)|(?:[0356]\d|15)\d{4})(?![A-Z\d])"
)
CURRENCY = "(?:USD|EUR|GBP|JPY|CHF|AUD|NZD|CAD|CNH|CNY|HKD|SGD|XAU|XAG)"
PAIR = re.compile(rf"(?<![A-Z])({CURRENCY})[_ -]?({CURRENCY})(?![A-Z=])")
VENDORS = re.compile(
    r"yahoo|yfinance|nasdaq|stooq|investing|quandl|tiingo|historical(data|prices)?|[dwm]", re.IGNORECASE
)
FILLER = re.compile(
    r"data|prices?|history|daily|weekly|monthly|export|copy|ohlcv?|csv|etf|index|us|en|zh|\d+(min|[mhd])|\(\d+\)|历史数据|",
    re.IGNORECASE,
)
INDEX_NAMES = {
    **dict.fromkeys(["shanghai", "shanghai composite", "上证指数", "上证综指"], "000001.SH"),
    **dict.fromkeys(["csi300", "csi 300", "hs300", "shanghai shenzhen csi 300", "沪深300", "沪深300指数"], "000300.SH"),
    **dict.fromkeys(["szse component", "深证成指"], "399001.SZ"),
    **dict.fromkeys(["hang seng", "恒生指数"], "HSI"),
    **{"创业板指": "399006.SZ", "s&p 500": "SPX", "dow jones industrial average": "DJI", "nikkei 225": "N225"},
}


def symbol_in(stem: str) -> str:
    """A code, a currency pair, an index or a ticker within it; or else the whole."""
    if code := CODE_IN_NAME.search(stem.upper()):
        return code[0]
    if pair := PAIR.search(stem.upper()):
        return pair[1] + pair[2]
    words = [word for word in re.split(r"[_ ]|(?=历史数据)", stem) if not FILLER.fullmatch(word)]
    own = [word for word in words if not VENDORS.fullmatch(word)]
    if index := INDEX_NAMES.get(" ".join(own).lower()):
        return index
    # Capitals mark a ticker only beside small letters; a vendor's word marks it in any case.
    tickers = [word for word in own if re.fullmatch(r"\^?[A-Z]{2,5}([.-][A-C])?", word) and not stem.isupper()]
    if len(own) == 1 and (len(words) > 1 or own[0].upper().lstrip("^") in INDICES):
        tickers = own
    return re.sub(r"[^\w^.=&()# -]", "_", tickers[0] if len(tickers) == 1 else stem)[:60]
