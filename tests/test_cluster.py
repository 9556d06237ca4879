"""A real scheduler and two worker processes on loopback, each with a folder and a cache of its own."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import tidecast
from tidecast import compare, sweep
from tidecast.models import cluster

PLUG_INS = """
import os
import numpy as np
import tidecast
from slopes import slope


class Mine(tidecast.Model):
    window: int = 1

    def fit(self, examples, training, seed):
        if os.environ.get("DOOMED"):
            os._exit(9)
        return tidecast.Fit({"slope": slope(examples)})

    def predict(self, weights, windows):
        return weights["slope"] * windows.batch()[:, -1, 0]


class Broken(Mine):
    def fit(self, examples, training, seed):
        return 1 / 0


def decide(forecasts, holdings, state, level=0.0):
    return np.where(forecasts > level, 0.2, 0)
"""
HELPER = """
import numpy as np


def slope(examples):
    return np.polyfit(examples.windows.batch()[:, -1, 0], examples.labels, 1)[:1]
"""


@pytest.fixture
def workers(tmp_path_factory):
    """The scheduler's address, and the processes. The first dies in the middle of its first fit of `Mine`."""
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **place) as scheduler:
        address, processes = scheduler.scheduler_address, []
        try:
            for doomed in ("yes", ""):
                home = tmp_path_factory.mktemp("worker")
                own = {"TIDECAST_CACHE": str(home), "PYTHONPATH": str(Path(tidecast.__file__).parent.parent)}
                words = f"-m dask worker {address} --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
                command = [sys.executable, *words.split(), "--dashboard-address", "127.0.0.1:0"]
                processes.append(subprocess.Popen(command, cwd=home, env=os.environ | own | {"DOOMED": doomed}))
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(2, 60)
            yield address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(workers, tmp_path, cold_cache, monkeypatch):
    (address, processes), code = workers, tmp_path / "mine.py"
    code.write_text(PLUG_INS)
    (tmp_path / "slopes.py").write_text(HELPER)
    config = {
        "data": {"bars": tidecast.simulate(5, 450).bars},
        "model": f"{code}:Mine",
        "training": {"test_start": "2016-01-04", "refit": "monthly"},
        "strategy": "top-k",
    }

    def runs(*overrides):
        return (
            tidecast.backtest(config, overrides=overrides).forecasts,
            compare(config, ["ridge"], overrides=overrides).table,
            sweep(config, {"strategy.k": [1, 2], "model.window": [1, 2]}, None, overrides, split=0.5).table,
            sweep(
                config | {"strategy": f"{code}:decide"}, {"strategy.level": [0, 1e-4]}, None, overrides, split=0.5
            ).table,
        )

    local = runs()
    cold_cache()
    for here, there in zip(local, runs(f"training.scheduler={address}"), strict=True):
        pd.testing.assert_frame_equal(here, there, check_exact=True)
    assert [process.poll() for process in processes] == [9, None]
    assert tidecast.backtest(config | {"model": "ridge"}).fits_trained == 0  # the client kept the workers' fits

    with pytest.raises(tidecast.TidecastError, match=r"Broken failed. .*, line 22: ZeroDivisionError"):
        tidecast.backtest(config | {"model": f"{code}:Broken"}, overrides=[f"training.scheduler={address}"])
    monkeypatch.setattr(cluster, "source_digest", lambda folder: "older")
    with pytest.raises(tidecast.TidecastError, match="another version"):
        tidecast.backtest(config, overrides=[f"training.scheduler={address}"])


def test_a_scheduler_that_does_not_answer(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        training = {"scheduler": f"tcp://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(tidecast.TidecastError, match="no Dask scheduler answers"):
            tidecast.backtest(
                {"data": {"bars": tidecast.simulate(2, 600).bars}, "model": "ridge", "training": training}
            )
