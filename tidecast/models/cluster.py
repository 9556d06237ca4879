"""Jobs on a Dask cluster, whose workers have Tidecast and none of the user's files."""

import pickle
import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from tidecast.compiled import source_digest
from tidecast.errors import TidecastError, needing
from tidecast.usercode import is_library

PATIENCE = 20  # seconds, for the scheduler to answer and for a first worker to join
PACKAGE = Path(__file__).parent.parent


def on_cluster(address: str, run: Callable[..., Any], jobs: Iterable[Any], shared: tuple[Any, ...]) -> Iterator[Any]:
    """Gives `run(job, *shared)` for each job, in order."""
    with connected(address) as client:
        with users_code_by_value(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # As a task and not scattered, so that the scheduler can send it again when its worker dies.
            cargo = client.submit(bytes, packed((run, shared)), key=f"tidecast-cargo-{uuid.uuid4().hex}")
            code = source_digest(PACKAGE)
            futures = deque(client.submit(work, code, cargo, packed(job), pure=False) for job in jobs)
        while futures:
            try:
                answer = pickle.loads(futures.popleft().result())
            except TidecastError:
                raise
            except Exception as error:
                raise TidecastError(
                    f"A job failed on the cluster at {address}. {type(error).__name__}: {error}\n"
                    "Each worker needs the packages that the run uses, and enough memory."
                ) from error
            yield answer


@contextmanager
def connected(address: str) -> Iterator[Any]:
    with needing("training.scheduler", "distributed"):
        import distributed
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TidecastError(
            f"training.scheduler: no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler` "
            "and give its address, such as tcp://HOST:8786, or remove the setting."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, PATIENCE)
        except TimeoutError:
            raise TidecastError(f"The cluster has no workers. Start one with: dask worker {address}") from None
        yield client


@contextmanager
def users_code_by_value() -> Iterator[None]:
    """Otherwise a class would travel as the name of a module that no worker has."""
    files = {name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if module}
    own = {name for name, file in files.items() if isinstance(file, str) and not is_installed(file)}
    names = own - cloudpickle.list_registry_pickle_by_value()
    modules = [module for name in names if (module := sys.modules[name]).__name__ == name]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file or not file.endswith(".py") or is_library(file)


def packed(value: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise TidecastError(
            f"Your code holds something that cannot be sent to a cluster ({error}). Open files, locks and "
            "connections inside the function that uses them, or remove training.scheduler."
        ) from error


@lru_cache(1)
def unpacked(cargo: bytes) -> Any:
    return pickle.loads(cargo)


def work(code: str, cargo: bytes, job: bytes) -> bytes:
    """On a worker. The answer is packed here, so that the scheduler and other workers never open it."""
    if code != source_digest(PACKAGE):
        raise TidecastError("A worker has another version of Tidecast. Install the same one on every machine.")
    run, shared = unpacked(cargo)
    threadpool_limits(1)  # never lifted, since the worker's other threads may be in a job
    try:
        return packed(run(pickle.loads(job), *shared))
    except TidecastError as error:
        # A function that travels loses its file's name, and keeps its line numbers.
        raise TidecastError(str(error).replace("<dynamic-code>", "your code").rstrip()) from None
