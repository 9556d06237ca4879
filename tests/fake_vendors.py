"""Loopback servers that speak as baostock, Eastmoney and Yahoo do, so that the real libraries run against them."""

import json
import os
import socketserver
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd

PRICES = ["open", "high", "low", "close"]
PLAN = ["date", "cash", "bonus", "transfer", "split"]
ZONES = {".SS": "Asia/Shanghai", ".SZ": "Asia/Shanghai", ".HK": "Asia/Hong_Kong", "^HSI": "Asia/Hong_Kong"}
ZONES |= {"^N225": "Asia/Tokyo", "": "America/New_York"}
# Run by each child as it starts. One that could not be pointed at the fakes must not go on.
SITECUSTOMIZE = """
try:
    import fake_vendors
    fake_vendors.redirect(setattr)
except BaseException:
    import os
    os._exit(1)
"""


@dataclass
class Listing:
    """The truth: raw bars by day, with volume in shares, and plans for each share held."""

    days: pd.DataFrame
    plans: list = field(default_factory=list)
    minutes: pd.DataFrame | None = None  # stamped at their end
    delisted: str = ""
    listed: str = ""
    unapplied_splits: bool = False

    def plan_table(self):
        return pd.DataFrame(self.plans, columns=PLAN).astype({"date": "datetime64[s]"}).fillna(0)


class Fakes:
    def __init__(self):
        self.reset()
        self.servers = [
            socketserver.ThreadingTCPServer(("127.0.0.1", 0), Baostock),
            ThreadingHTTPServer(("127.0.0.1", 0), Web),
        ]
        for server in self.servers:
            server.fakes, server.daemon_threads, server.block_on_close = self, True, False
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.ports = " ".join(str(server.server_address[1]) for server in self.servers)

    def reset(self):
        self.listings = {}  # by the vendor's own code
        self.until = "2100"  # the last day that has been published
        self.faults = []  # one for each request for bars: None, a function of the rows, or the name of a failure
        self.asked = []  # the code, first day and last day of each
        self.calls = []  # baostock's methods

    def rows(self, code, first, last, daily):
        listing = self.listings[code]
        self.asked.append((code, first, last))
        rows = (listing.days if daily else listing.minutes).loc[first:last].loc[: self.until]
        fault = self.faults.pop(0) if self.faults else None
        return (fault(rows), None) if callable(fault) else (rows, fault)

    def environment(self, folder):
        """Under which a Python process sends all its requests here, or does not start."""
        (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        paths = [str(folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "FAKE_VENDOR_PORTS": self.ports,
            "FAKE_VENDOR_CACHE": str(folder),
            **dict.fromkeys(["no_proxy", "NO_PROXY"], "127.0.0.1"),
        }

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


def redirect(patch):
    """Sends all of the three libraries' traffic to the fakes."""
    import baostock.common.contants as constants
    import curl_cffi.requests
    import requests
    import yfinance

    tcp, web = os.environ["FAKE_VENDOR_PORTS"].split()
    patch(constants, "BAOSTOCK_SERVER_IP", "127.0.0.1")
    patch(constants, "BAOSTOCK_SERVER_PORT", int(tcp))
    yfinance.set_tz_cache_location(os.environ["FAKE_VENDOR_CACHE"])
    for session in (requests.Session, curl_cffi.requests.Session):

        def request(self, method, url, *arguments, real=session.request, **keywords):
            return real(self, method, f"http://127.0.0.1:{web}/{url.partition('://')[2]}", *arguments, **keywords)

        patch(session, "request", request)


class Baostock(socketserver.StreamRequestHandler):
    def handle(self):
        fakes = self.server.fakes
        for line in self.rfile:
            _, kind, text = line.decode().split("\1", 2)
            method, user, *arguments = text[10:].split("\1")[:-1]
            fakes.calls.append(method)
            answer = getattr(self, method)(fakes, *arguments[2:]) if method.startswith("query") else []
            if answer == "hang up":
                return
            parts = [answer, "错误"] if isinstance(answer, str) else ["0", "success", method, user, *answer]
            body = "\1".join(parts).encode()
            body = zlib.compress(body) if kind == "95" else body
            self.wfile.write(f"00.9.40\1{int(kind) + 1:02}\1{len(body):010}".encode() + body + b"\x010<![CDATA[]]>\n")

    def page(self, records):
        return ["1", "2000", json.dumps({"record": records[:2000]})]

    def query_stock_basic(self, fakes, code, name):
        listing = fakes.listings.get(code)
        found = listing and [[code, "浦发银行", listing.listed or str(listing.days.index[0].date()), listing.delisted]]
        return [*self.page(found or []), code, name, "code,code_name,ipoDate,outDate"]

    def query_history_k_data_plus(self, fakes, code, fields, first, last, frequency, adjust):
        if code not in fakes.listings:
            return "10004011"
        assert adjust == "3"
        rows, fault = fakes.rows(code, first, last, frequency == "d")
        cells = rows.rename(columns={"pre_close": "preclose", "is_st": "isST", "turnover_rate": "turn"})
        cells = cells.assign(date=rows.index.strftime("%Y-%m-%d"), time=rows.index.strftime("%Y%m%d%H%M%S000"))
        cells["tradestatus"] = (rows["volume"] > 0).astype(int)
        records = cells.reindex(columns=fields.split(",")).astype(str).fillna("").to_numpy().tolist()
        return fault or [*self.page(records), code, fields, first, last, frequency, adjust]

    def query_dividend_data(self, fakes, code, year, kind):
        assert kind == "operate"
        plans = fakes.listings[code].plan_table()
        records = [
            [str(plan.date.date()), str(plan.date.date()), *(str(amount or "") for amount in plan[1:4])]
            for plan in plans[plans["date"].dt.year == int(year)].itertuples(index=False)
        ]
        fields = "dividOperateDate,dividPayDate,dividCashPsBeforeTax,dividStocksPs,dividReserveToStockPs"
        return [*self.page(records), code, year, kind, fields]


class Web(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        path, asked, fakes = unquote(url.path), dict(parse_qsl(url.query)), self.server.fakes
        if "/chart/" in path:
            status, answer = chart(fakes, path.rpartition("/")[2], asked)
        elif "push2his" in path:
            status, answer = klines(fakes, asked)
        else:
            status, answer = 200, plans(fakes, asked) if "datacenter" in path else {}
        if status == "hang up":
            return
        body = b"<html>Sorry</html>" if isinstance(status, str) else json.dumps(answer).encode()
        self.send_response(429 if status == "rate limit" else 500 if status == "error" else status or 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def klines(fakes, asked):
    code, daily = asked["secid"], asked.get("klt") == "101"
    if code not in fakes.listings:
        return 200, {"data": None}
    assert asked.get("fqt", "0") == "0"
    rows, fault = fakes.rows(code, *((asked["beg"], asked["end"]) if daily else (None, None)), daily)
    rows = rows[rows["volume"] > 0]
    change = (rows["close"] - rows.get("pre_close", 0)).round(3)
    cells = rows.assign(day=rows.index.strftime("%Y-%m-%d" if daily else "%Y-%m-%d %H:%M"), change=change, other=0)
    cells = cells.assign(volume=rows["volume"] / 100, amount=rows["volume"] * rows["close"])
    columns = ["day", "open", "close", "high", "low", "volume", "amount", "other", "other", "change", "other"]
    lines = cells[columns[: 11 if "f61" in asked["fields2"] else 8]].to_csv(header=False, index=False).splitlines()
    return fault, {"data": {"klines" if "klt" in asked else "trends": lines}}


def plans(fakes, asked):
    number = asked["filter"].split('"')[1]
    table = next(listing for code, listing in fakes.listings.items() if code.endswith(number)).plan_table()
    records = [
        dict.fromkeys(map(str, range(30)))
        | {"6": 10 * plan.bonus, "7": 10 * plan.transfer, "8": 10 * plan.cash, "11": str(plan.date)}
        for plan in table.itertuples()
    ]
    proposal = dict.fromkeys(map(str, range(30))) | {"8": 99}
    return {"result": {"pages": 1, "data": [*records, proposal]} if records else None}


def chart(fakes, ticker, asked):
    if ticker not in fakes.listings:
        error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
        return 404, {"chart": {"result": None, "error": error}}
    listing, interval = fakes.listings[ticker], asked["interval"]
    zone = next(zone for suffix, zone in ZONES.items() if ticker.endswith(suffix))
    meta = {"exchangeTimezoneName": zone, "instrumentType": "EQUITY", "currency": "USD", "validRanges": ["1d"]}
    result = {"meta": meta, "indicators": {"quote": [{}]}}
    if "range" in asked:
        return 200, {"chart": {"result": [result], "error": None}}
    first, last = (pd.Timestamp(int(asked[end]), unit="s", tz=zone).tz_localize(None) for end in ("period1", "period2"))
    if interval == "1m" and last - first > pd.Timedelta(days=8):
        return 422, {"chart": {"result": None, "error": {"description": "Only 8 days worth of 1m data are allowed"}}}
    rows, fault = fakes.rows(ticker, first, last, interval == "1d")
    if fault == "apology":
        return 500, {"chart": {"result": None, "error": {"code": "Internal Server Error", "description": "Try again"}}}

    def seconds(stamps):
        return pd.DatetimeIndex(stamps).tz_localize(zone).as_unit("s").asi8.tolist()

    table, bell = listing.plan_table(), pd.Timedelta(hours=9, minutes=30)
    table = table[table["date"] <= fakes.until]
    splits = table[table["split"] > 0]
    later = pd.Series(1.0, rows.index)
    for split in [] if listing.unapplied_splits else splits.itertuples():
        later[rows.index < split.date] *= split.split
    quote = rows[PRICES].div(later, axis=0).astype("float32").astype(float).assign(volume=rows["volume"] * later)
    events = {"dividends": {}, "splits": {}}
    for plan, stamp in zip(table.itertuples(), seconds(table["date"] + bell), strict=True):
        if first <= plan.date <= last and plan.cash:
            amount = plan.cash / splits.loc[splits["date"] >= plan.date, "split"].prod()
            events["dividends"][stamp] = {"date": stamp, "amount": amount}
        if first <= plan.date <= last and plan.split:
            events["splits"][stamp] = {"date": stamp, "numerator": plan.split, "denominator": 1}
    if len(rows):
        starts = rows.index + bell if interval == "1d" else rows["start"]
        result |= {"timestamp": seconds(starts), "events": events}
        result["indicators"]["quote"] = [quote.astype(object).where(quote.notna(), None).to_dict("list")]
    return fault, {"chart": {"result": [result], "error": None}}
