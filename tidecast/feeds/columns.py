"""What vendors call the columns of a file of bars, and the units that they write beside those names."""

import re

from tidecast.feeds.header import Headings, plain

HEADINGS: Headings = {
    "open": [
        "open",
        "openprice",
        "openingprice",
        "opnprc",
        "1open",
        "o",
        "开盘",
        "开盘价",
        "开市价",
        "开市",
        "今开",
        "开",
    ],
    "high": ["high", "highprice", "highestprice", "hiprc", "2high", "h", "max", "最高", "最高价", "高"],
    "low": ["low", "lowprice", "lowestprice", "loprc", "3low", "l", "min", "最低", "最低价", "低"],
    "close": [
        *["close", "closelast", "closeprice", "closingprice", "clsprc", "4close", "收盘", "收盘价", "收市价", "收市"],
        *[
            "收盘点位",
            "收盘指数",
            "收",
            "last",
            "lastprice",
            "pxlast",
            "price",
            "c",
            "nav",
            "单位净值",
            "价格",
            "value",
        ],
    ],
    "volume": [
        *["volume", "vol", "totalvolume", "tradevolume", "tradingvolume", "sharestraded", "turnovervol", "dnshrtrd"],
        *["5volume", "6volume", "pxvolume", "v", "成交量", "交易量", "成交股数", "成交数量", "总手", "总量"],
    ],
    "amount": [
        "amount",
        "amt",
        "money",
        "turnovervalue",
        "totalturnover",
        "dnvaltrd",
        "成交额",
        "成交金额",
        "金额",
        "总金额",
    ],
    "pre_close": ["preclose", "precloseprice", "前收盘", "前收盘价", "前收", "昨收", "昨收价", "昨收盘"],
    "prev_close": ["prevclose"],
    "adj_factor": ["adjfactor", "复权因子"],
    "adj_close": [
        "adjclose",
        "adjustedclose",
        "adjusted",
        "5adjustedclose",
        "调整后收盘价",
        "经调整收市价",
        "复权收盘价",
    ],
    "suspended": ["suspended", "paused", "停牌", "是否停牌"],
    "trade_status": ["tradestatus"],
    "is_st": ["isst", "是否st"],
    "adjust_flag": ["adjustflag"],
    "name": ["name", "名称", "股票名称", "证券名称", "指数名称", "证券简称", "股票简称", "简称"],
}
PRICES = ["close", "open", "high", "low", "pre_close", "adj_close", "adj_factor"]
MULTIPLES = {"百万": 1e6, "million": 1e6, "千": 1e3, "仟": 1e3, "thousand": 1e3, "000": 1e3, "万": 1e4, "亿": 1e8}
LOTS = {"手": 100, "lot": 100, "张": 1000}


def stated_unit(heading: str) -> float:
    """Shares or money in one unit, by what the heading says in brackets."""
    unit = "".join(re.findall(r"\((.*)\)", plain(heading)))
    multiple, lot = (next((size for word, size in sizes.items() if word in unit), 1) for sizes in (MULTIPLES, LOTS))
    return float(multiple * lot)
