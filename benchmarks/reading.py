"""Five million daily bars through `load_bars` and `tidecast data check`, each in a process of its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tidecast.market import calendar

SYMBOLS, DAYS = 2000, 2500
JOBS = {
    "load_bars": ("feeds.bars import load_bars, Data", "load_bars(Data(bars=sys.argv[1]))"),
    "data check": ("workflows.data_check import check_data", "assert check_data(sys.argv[1:])[0]['rows']"),
}
TIMED = """
import sys, time
start = time.perf_counter()
from tidecast.{}
imported = time.perf_counter()
{}
seconds = time.perf_counter() - imported
peak = [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line] if sys.platform == "linux" else []
print(f"{{seconds:5.2f}} s, after {{imported - start:.2f}} s of imports", *(f"{{int(k) / 1e6:.2f}} GB" for k in peak))
"""


def workload() -> pa.Table:
    """Random walks, with a dividend a year."""
    random, sessions = np.random.default_rng(0), calendar.sessions("cn")
    close = np.round(50 * np.exp(np.cumsum(random.normal(0, 0.015, (SYMBOLS, DAYS)), axis=1)), 2).ravel()
    opens, volume = np.round(close * random.normal(1, 0.005, close.size), 2), random.integers(1e5, 1e7, close.size)
    return pa.table(
        {
            "date": np.tile(sessions[sessions > np.datetime64("2013")][:DAYS], SYMBOLS),
            "symbol": pa.array([f"{600000 + n}.SH" for n in range(SYMBOLS)]).take(np.repeat(range(SYMBOLS), DAYS)),
            "open": opens,
            "high": np.round(np.maximum(opens, close) + 0.05, 2),
            "low": np.round(np.minimum(opens, close) - 0.01, 2),
            "close": close,
            "volume": volume,
            "amount": np.round(volume * close),
            "adj_factor": np.tile(np.round(1.01 ** (np.arange(DAYS) // 244), 6), SYMBOLS),
        }
    )


def write(folder: Path) -> None:
    bars, plain = workload(), pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.parquet.write_table(bars, folder / "bars.parquet")
    pyarrow.parquet.write_table(bars.sort_by("date"), folder / "by-date.parquet")
    pyarrow.csv.write_csv(bars, folder / "commas.csv", plain)
    european = (folder / "commas.csv").read_bytes().translate(bytes.maketrans(b",.", b";,"))
    (folder / "semicolons.csv").write_bytes(european.replace(b",SH", b".SH"))
    (folder / "files").mkdir()
    slashed = pa.array(pd.DatetimeIndex(bars["date"][:DAYS].to_numpy()).strftime("%Y/%m/%d"))
    for number in range(SYMBOLS):
        part = bars.slice(number * DAYS, DAYS).drop_columns("symbol").set_column(0, "date", slashed)
        pyarrow.csv.write_csv(part, folder / "files" / f"{600000 + number}.csv", plain)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
        for path in sorted(Path(folder).iterdir()):
            for job, code in JOBS.items():
                print(f"{path.name:16}{job:12}", end="", flush=True)
                subprocess.run([sys.executable, "-c", TIMED.format(*code), path], check=True)
