"""The unit of a symbol's volume, and whether its prices are raw. Amount over volume, a raw price, tells both."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from tidecast.errors import some
from tidecast.feeds.faults import RATIO_CURE
from tidecast.feeds.header import plain
from tidecast.feeds.rows import Positions, Rows
from tidecast.feeds.settings import Data
from tidecast.market.symbols import Instrument

END_BARS = 21
TREND_BARS = 250
MOST_INFLATION = 1.5  # of price moves, however noisy the measure
EX_DATE_COLUMNS = ["adj_factor", "pre_close", "adj_close"]
LABELS = {"forward": r"前复权|(?<![a-z])qfq", "backward": r"后复权|(?<![a-z])hfq", "raw": "[不未]复权"}
ADJUST_FLAGS = {1.0: "backward", 2.0: "forward", 3.0: "raw"}  # baostock's
# By the power of ten in amount / (volume x price): shares in a unit of volume, and money in a unit of amount.
UNITS = {0: (1, 1), 2: (100, 1), -1: (100, 1e3), -2: (100, 1e4), -3: (1, 1e3), -4: (1, 1e4), -6: (1, 1e6), -8: (1, 1e8)}


@dataclass(frozen=True)
class Basis:
    prices: str = "unknown"  # or raw, forward, backward or adjusted
    evidence: str = "nothing in the file tells"
    volume_unit: float = 1  # besides what its heading states
    amount_unit: float = 1
    inflation: float = 1  # of price moves, by adjustment

    @property
    def adjusted(self) -> bool:
        return self.prices not in ("raw", "unknown")


def find_basis(rows: Rows, bars: Positions, instrument: Instrument, data: Data) -> Basis:
    """From a symbol's first and last bars, wherever `data.start` and `data.end` cut them."""
    if not len(bars) or instrument.board == "index":
        return Basis("raw", "an index", data.volume_unit or 1)
    table = rows.table_of(bars[0])
    prices, evidence, units, inflation = "unknown", Basis.evidence, (1, 1.0), 1.0
    ends = [with_amount(rows, end) for end in (bars[:END_BARS], bars[-END_BARS:])] if "amount" in rows.figures else []
    if ends and all(map(len, ends)) and instrument.market != "plain":
        (first, first_fits), (last, last_fits) = (scale_of(rows, end) for end in ends)
        if first_fits and last_fits and round(first) == round(last):
            prices, evidence = "raw", "amount / volume lies within the bars"
        else:
            inflation, _ = inflation_of(rows, with_amount(rows, bars[rows.kept[bars]][:TREND_BARS]))
            # An amount that is merely in other units is off by the same throughout.
            told_ex_dates = any(np.isfinite(rows[column][ends[1]]).any() for column in EX_DATE_COLUMNS)
            if not np.isnan(inflation) and (abs(first - last) > 0.005 or not told_ex_dates):
                prices = "forward" if last_fits else "backward" if first_fits else "adjusted"
                evidence = "amount / volume lies outside the bars"
            inflation = 1 if np.isnan(inflation) else inflation
        if instrument.market == "cn" and "volume_unit" not in table.facts:
            in_lots = 30 < 10 ** min(first, last) / inflation < 300
            units = (
                UNITS.get(round(last if last_fits else first), units)
                if last_fits or first_fits
                else (100 if in_lots else 1, 1)
            )
    written = table.header.title, table.header.written.get("close"), "" if prices == "raw" else table.name
    if label := data.adjusted or ADJUST_FLAGS.get(rows["adjust_flag"][bars[0]]) or label_of(*written):
        prices, evidence = label, "data.adjusted says so" if data.adjusted else "the file says so"
    return Basis(prices, evidence, data.volume_unit or units[0], units[1], 1 if prices == "raw" else inflation)


@lru_cache(16)
def label_of(title: str, heading: str | None, file: str) -> str | None:
    """A file's name is the weakest word: it may tell only of a factor within."""
    words = plain(f"{title} {heading} {PurePath(file).name}")
    return next((label for label, pattern in LABELS.items() if re.search(pattern, words)), None)


def with_amount(rows: Rows, bars: Positions) -> Positions:
    return bars[(rows["amount"][bars] > 0) & (rows["volume"][bars] > 0) & (rows["close"][bars] > 0)]


def scale_of(rows: Rows, bars: Positions) -> tuple[float, bool]:
    """The power of ten from price to amount / volume, and whether a whole one puts it within most bars."""
    paid, close = rows["amount"][bars] / rows["volume"][bars], rows["close"][bars]
    scale = float(np.log10(np.sort(paid / close)[len(bars) // 2]))
    paid /= 10.0 ** round(scale)
    high, low = rows["high"][bars], rows["low"][bars]
    outside = (paid > 1.003 * high) | (paid < 0.997 * low) | (np.isnan(high) & (np.abs(paid / close - 1) > 0.03))
    return scale, 2 * int(np.count_nonzero(outside)) < len(bars)


def inflation_of(rows: Rows, bars: Positions) -> tuple[float, float]:
    """How much further prices move over five bars than amount / volume does, and that figure's standard error.

    NaN if they do not move together.
    """
    if len(bars) < 15:
        return np.nan, np.nan
    close = rows["close"][bars]
    middle = (close + sum(np.where(rows[c][bars] > 0, rows[c][bars], close) for c in ("open", "high", "low"))) / 4
    shown, real = (np.log(price[5:] / price[:-5]) for price in (middle, rows["amount"][bars] / rows["volume"][bars]))
    large = np.abs(real) > np.median(np.abs(real))
    ratios = shown[large] / real[large]
    if not large.any() or np.mean(ratios > 0) <= 0.8:
        return np.nan, np.nan
    low, median, high = np.quantile(ratios, [0.25, 0.5, 0.75])
    return float(median), float((high - low) / np.sqrt(len(ratios)))


def check_bases(rows: Rows, bars: list[Positions], bases: list[Basis]) -> None:
    """Subtracting dividends from earlier prices leaves each move in place, and makes it a larger return.

    Adding them to later prices makes it a smaller one, and so hides losses.
    """
    adjusted = []
    for own, basis in zip(bars, bases, strict=True):
        if not len(own) or not basis.adjusted:
            continue
        adjusted.append(symbol := rows.symbol(own[0]))
        paid = with_amount(rows, own[rows.kept[own]])
        for end, part in {"first": paid[:TREND_BARS], "last": paid[-TREND_BARS:]}.items():
            inflation, error = inflation_of(rows, part)
            # A bar's mean price is smoother than amount / volume, so sound prices measure a little under 1.
            if inflation > min(1.02 + 3 * error, MOST_INFLATION) or inflation < 0.9 - 6 * error:
                problem = (
                    f"the {end} returns of {symbol} are about {inflation:.2f} times the real ones that amount / "
                    f"volume shows, as any profit or loss would be. {RATIO_CURE}"
                )
                rows.flag("distorted-returns", part[rows.sound[part]][:1], problem)
                break
    if adjusted:
        rows.notes.append(
            f"The prices of {some(adjusted)} are adjusted, so lots, ticks and limits are only near the real ones, "
            "dividends go untaxed, and a forward-adjusted level tells of later dividends."
        )
