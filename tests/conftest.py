import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers share the cores, and torch's threads would spin

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def cold_cache(tmp_path_factory, monkeypatch):
    """Each test starts with an empty fit cache; calling this empties it again."""

    def empty():
        folder = tmp_path_factory.mktemp("cache")
        monkeypatch.setenv("TIDECAST_CACHE", str(folder))
        return folder

    empty()
    return empty


@pytest.fixture
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data():
    if not os.environ.get("TIDECAST_DATA"):
        pytest.skip("TIDECAST_DATA does not name the folder of real prices")
    return Path(os.environ["TIDECAST_DATA"])
