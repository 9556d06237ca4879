"""A seeded market that behaves like the A-share main board, with a signal planted in it.

Each stock has a hidden drift that fades over some weeks, so its recent returns say a little about its next
ones. When the drift jumps, a headline says which way.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tidecast.market.clock import known_at
from tidecast.market.limits import price_limits
from tidecast.market.rules import Rulebook
from tidecast.market.symbols import identify

PERSISTENCE = 0.95
GOOD_NEWS = ["raises its profit forecast", "wins a large order", "announces a buyback"]
BAD_NEWS = ["warns of a loss", "loses a major customer", "is under investigation"]


@dataclass(frozen=True)
class SimulatedMarket:
    bars: pd.DataFrame
    headlines: pd.DataFrame  # known_at, symbol, text


def simulate(symbols: int = 50, days: int = 1500, seed: int = 0, signal: float = 0.004) -> SimulatedMarket:
    """`signal` is the spread of the daily drift; at 0, prices are random walks."""
    random = np.random.default_rng(seed)
    dates = pd.bdate_range("2015-01-05", periods=days)
    names = np.array([f"SIM{number:03}.SH" for number in range(1, symbols + 1)])
    shape = (days, symbols)
    surprises = random.standard_normal(shape)
    gaps = random.normal(0, 0.004, (days, 1)) + random.normal(0, 0.005, shape)
    moves = random.normal(0, 0.009, (days, 1)) + 0.012 * random.standard_t(4, shape)
    wicks = np.abs(random.normal(0, 0.005, (2, *shape)))
    dividends = np.where(random.random(shape) < 1 / 244, 0.02, 0)
    suspended = pd.DataFrame(random.random(shape) < 0.001).rolling(5, min_periods=1).max().to_numpy(bool)
    listing_day = np.where(np.arange(symbols) % 10 == 9, random.integers(0, days // 2 + 1, symbols), 0)

    prices, stock = np.zeros((5, *shape)), identify(names[0])
    close, drift = np.round(random.uniform(10, 60, symbols), 2), np.zeros(symbols)
    for day, today in enumerate(dates.to_numpy("datetime64[D]")):
        reference = np.where(suspended[day], close, np.round(close * (1 - dividends[day]), 2))
        limits = np.vstack(price_limits(Rulebook(), stock, today[None], reference[None], np.zeros(1, bool)))
        opened = np.clip(reference * (1 + gaps[day]), *limits)
        closed = opened * (1 + drift + moves[day])
        high, low = (np.maximum(opened, closed) * (1 + wicks[0, day]), np.minimum(opened, closed) * (1 - wicks[1, day]))
        bar = np.round(np.clip([opened, high, low, closed], *limits), 2)
        prices[:4, day], prices[4, day] = np.where(suspended[day], close, bar), reference
        close = prices[3, day]
        drift = PERSISTENCE * drift + signal * np.sqrt(1 - PERSISTENCE**2) * surprises[day]

    listed = np.arange(days)[:, None] >= listing_day
    volume = np.where(suspended, 0, 100 * np.round(random.lognormal(11, 0.4, shape)))
    rows, columns = np.nonzero(listed)
    bars = pd.DataFrame(prices[:, listed].T, columns=["open", "high", "low", "close", "pre_close"])
    bars = bars.assign(date=dates[rows], symbol=names[columns], volume=volume[listed])

    rows, columns = np.nonzero(listed & (np.abs(surprises) > 2))
    news = np.where(
        surprises[rows, columns] > 0, random.choice(GOOD_NEWS, len(rows)), random.choice(BAD_NEWS, len(rows))
    )
    headlines = {
        "known_at": [known_at(day, "cn") + pd.Timedelta(hours=3) for day in dates[rows].date],
        "symbol": names[columns],
        "text": [f"Simulated: {name} {story}" for name, story in zip(names[columns], news, strict=True)],
    }
    return SimulatedMarket(bars, pd.DataFrame(headlines))


def trending(seed: int, days: int, carry: float, symbol: str) -> pd.DataFrame:
    """One symbol under no rules, whose daily move carries over `carry` of the last."""
    random = np.random.default_rng(seed)
    moves = random.normal(0, 0.015, days)
    for day in range(1, days):
        moves[day] += carry * moves[day - 1]
    close = 100 * np.cumprod((1 + random.normal(0, 0.003, days)) * (1 + moves))
    opens, wicks = close / (1 + moves), np.abs(random.normal(0, 0.004, (2, days)))
    prices = {
        "open": opens,
        "high": np.maximum(opens, close) * (1 + wicks[0]),
        "low": np.minimum(opens, close) * (1 - wicks[1]),
        "close": close,
    }
    volume = np.round(random.lognormal(14, 0.4, days))
    return pd.DataFrame(
        {"date": pd.bdate_range("2015-01-05", periods=days), "symbol": symbol, **prices, "volume": volume}
    )
