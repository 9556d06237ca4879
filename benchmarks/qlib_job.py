"""Factors, one fit of trees and a backtest: Qlib's against ours, each in a process of its own on one core.

    python benchmarks/qlib_job.py cn_liquid200_2010_2020.parquet [--env DIR]

Qlib is installed in an environment of its own, which is kept. Its bars are put in its own format beforehand, and our
code is compiled beforehand; neither is timed. Imports are.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
import venv
from pathlib import Path

REQUIREMENTS = ["pyqlib==0.9.7", "pandas<3"]
EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "cn_ranking.toml"
TRAIN, VALID, TEST = ("2010-01-01", "2015-12-31"), ("2016-01-01", "2016-12-31"), ("2017-01-01", "2020-07-31")
# Qlib's published settings for LightGBM on Alpha158.
LIGHTGBM = {"colsample_bytree": 0.8879, "learning_rate": 0.2, "subsample": 0.8789, "max_depth": 8, "num_leaves": 210}
LIGHTGBM |= {"lambda_l1": 205.6999, "lambda_l2": 580.9768, "num_threads": 1}


def write_for_qlib(path: str, folder: Path) -> None:
    """Each field is a file of float32: its first day's place in the calendar, and then a value for each day."""
    import numpy as np
    import pandas as pd

    bars = pd.read_parquet(path).astype({"date": "datetime64[s]"})
    days, spans = pd.DatetimeIndex(bars["date"].unique()).sort_values(), []
    for symbol, rows in bars.query("volume > 0").groupby("symbol"):
        name, rows = symbol[-2:] + symbol[:6], rows.set_index("date").sort_index()
        factor = rows["adj_factor"]
        fields = rows[["open", "high", "low", "close"]].assign(vwap=rows["amount"] / rows["volume"]).mul(factor, axis=0)
        fields = fields.assign(volume=rows["volume"] / factor, factor=factor, change=fields["close"].pct_change())
        first, last = days.get_indexer(rows.index[[0, -1]])
        (home := folder / "features" / name.lower()).mkdir(parents=True)
        for field, values in fields.reindex(days[first : last + 1]).items():
            np.append(first, values).astype("<f4").tofile(home / f"{field}.day.bin")
        spans.append(f"{name}\t{days[first]:%Y-%m-%d}\t{days[last]:%Y-%m-%d}")
    for name, lines in {"calendars/day.txt": days.strftime("%Y-%m-%d"), "instruments/all.txt": spans}.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text("\n".join(lines))


def qlib_job(folder: str) -> dict[str, float]:
    import qlib
    from qlib.contrib.data.handler import Alpha158
    from qlib.contrib.evaluate import backtest_daily
    from qlib.contrib.model.gbdt import LGBModel
    from qlib.contrib.strategy import TopkDropoutStrategy
    from qlib.data import D
    from qlib.data.dataset import DatasetH

    qlib.init(provider_uri=folder, region="cn", kernels=1)
    label = ["Ref($open, -2) / Ref($open, -1) - 1"], ["LABEL0"]
    handler = Alpha158("all", TRAIN[0], TEST[1], fit_start_time=TRAIN[0], fit_end_time=TRAIN[1], label=label)
    dataset, model = DatasetH(handler, {"train": TRAIN, "valid": VALID, "test": TEST}), LGBModel(**LIGHTGBM)
    model.fit(dataset)
    scores = model.predict(dataset)
    equal = D.features(D.instruments("all"), ["$change"], *TEST)["$change"].groupby(level="datetime").mean()
    costs = {"deal_price": "open", "open_cost": 0.0008, "close_cost": 0.0018, "min_cost": 5, "limit_threshold": 0.095}
    strategy = TopkDropoutStrategy(signal=scores, topk=30, n_drop=3)
    report, _ = backtest_daily(*TEST, strategy, account=1e7, benchmark=equal, exchange_kwargs=costs)
    ranks = dataset.prepare("test", "label").assign(score=scores).dropna().groupby(level="datetime").rank()
    daily = ranks.groupby(level="datetime").apply(lambda day: day["score"].corr(day["LABEL0"]))
    excess = report["return"] - report["cost"] - report["bench"]
    return {"rank_ic": float(daily.mean()), "information_ratio": float(excess.mean() / excess.std() * 244**0.5)}


def our_job(path: str, **changes: object) -> dict[str, float]:
    """The example's first member, once."""
    import tidecast

    config = tomllib.loads(EXAMPLE.read_text("utf-8"))
    config["data"]["bars"] = path
    config["training"] |= {"refit": "never", "seeds": 1, "workers": 1}
    config |= {"model": config["model"]["members"][0], "strategy": {"name": "top-k", "k": 30, "drop": 3}}
    summary = tidecast.backtest(config, overrides=[f"{key}={value}" for key, value in changes.items()]).summary
    return {key: summary[key] for key in ("rank_ic", "information_ratio")}


def work(job: str, source: str) -> None:
    """In the process that is measured."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    found = {"Qlib": qlib_job, "Tidecast": our_job}[job](source)
    status = Path("/proc/self/status").read_text().split() if sys.platform == "linux" else ["VmHWM:", "nan"]
    found |= {"peak": float(status[status.index("VmHWM:") + 1]) * 1024 / 1e9, "cpu": time.process_time()}
    Path("found.json").write_text(json.dumps(found))


def measure(python: Path, job: str, source: str, folder: Path) -> dict[str, float]:
    settings = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    settings |= {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_DISABLE_TELEMETRY": "true"}
    settings |= {"TIDECAST_CACHE": str(folder / "fits")}
    command, start = [python, Path(__file__).resolve(), source, "--job", job], time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    found = json.loads((folder / "found.json").read_text()) | {"seconds": time.perf_counter() - start}
    line = "{seconds:6.1f} s ({cpu:.1f} of CPU) {peak:5.2f} GB   rank IC {rank_ic:.3f}   net IR {information_ratio:.2f}"
    print(f"{job:9}", line.format(**found), flush=True)
    return found


def compare(path: str, home: Path) -> None:
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(home, with_pip=True, symlinks=os.name != "nt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_for_qlib(path, folder / "bars")
        os.environ["TIDECAST_CACHE"] = str(folder / "warm-up")
        our_job(path, **{"data.end": "2010-06-30", "training.test_start": "2010-05-01"})
        theirs = measure(python, "Qlib", str(folder / "bars"), folder)
        ours = measure(Path(sys.executable), "Tidecast", path, folder)
    print(f"Ours takes {ours['seconds'] / theirs['seconds']:.2f} of the time, and", end=" ")
    print(f"{ours['peak'] / theirs['peak']:.2f} of the memory. The targets are a third and a half.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bars", type=Path)
    parser.add_argument("--env", type=Path, default=Path(tempfile.gettempdir()) / "qlib-env", help="Qlib's environment")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.job:
        work(given.job, str(given.bars))
    else:
        compare(str(given.bars.resolve()), given.env.absolute())
