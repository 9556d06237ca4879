"""A million headlines with no symbol column, read and mapped to 3,000 instruments."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tidecast.feeds.news.load import load_headlines
from tidecast.feeds.news.settings import Sources
from tidecast.market.symbols import Instrument, Market, identify

HEADLINES, SYMBOLS = 1_000_000, 3_000


def workload(market: Market) -> tuple[pd.DataFrame, list[Instrument]]:
    """Random words, of the same characters as the names. Of four headlines, two have a name and one a code."""
    random = np.random.default_rng(0)

    def words(count: int, first: int, letters: int, length: int) -> pd.Series:
        return pd.Series(random.integers(first, first + letters, (count, length), np.uint32).view(f"U{length}")[:, 0])

    if market == "cn":
        codes, names = pd.Series(600_000 + np.arange(SYMBOLS)).astype("str"), words(SYMBOLS, 0x4E00, 1500, 4)
        prose = words(HEADLINES, 0x4E00, 1500, 12) + "\uff0c" + words(HEADLINES, 0x4E00, 1500, 12)
    else:
        codes, names = words(SYMBOLS, ord("A"), 26, 5), words(SYMBOLS, ord("a"), 26, 8).str.title()
        prose = np.add.reduce([" " + words(HEADLINES, ord("a"), 26, 6).str.title() for _ in range(9)])
    subjects = pd.concat([names, names, "(" + codes + ")", names.str[:0]]).sample(
        HEADLINES, replace=True, random_state=0
    )
    times = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 10 * 365 * 86_400, HEADLINES), unit="s")
    instruments = [replace(identify(code), name=name) for code, name in zip(codes, names, strict=True)]
    return pd.DataFrame({"time": times, "headline": subjects.reset_index(drop=True) + prose}), instruments


def main() -> None:
    for market in ("cn", "us"):
        frame, instruments = workload(market)
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "news.csv"), index=False)
            frame.to_parquet(Path(folder, "news.parquet"))
            for path in sorted(Path(folder).iterdir()):
                start = time.perf_counter()
                table = load_headlines(Sources(files=path), instruments, market).table
                seconds, mapped = time.perf_counter() - start, (table["symbol"] != "").mean()
                print(f"{market}, {path.suffix[1:]}: {len(table):,} rows, {mapped:.0%} mapped, {seconds:.1f} s")


if __name__ == "__main__":
    main()
