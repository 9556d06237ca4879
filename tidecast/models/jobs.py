"""Runs jobs side by side: on this machine's cores, or on the cluster that `training.scheduler` names."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from tidecast.models.settings import Training
from tidecast.progress import progress_bar

Answer = TypeVar("Answer")


def side_by_side(
    jobs: Iterable[Callable[..., Answer]], count: int, training: Training, title: str, *shared: Any
) -> Iterator[Answer]:
    """The answers, in order. Each job is called with `shared`, which goes to a cluster only once."""
    if training.scheduler:
        from tidecast.models.cluster import on_cluster

        answers = on_cluster(training.scheduler, alone, jobs, shared)
    else:
        answers = on_cores(1 if training.device == "cuda" else training.workers or -1, jobs, shared)
    with progress_bar(title, count) as advance:
        for answer in answers:
            yield answer
            advance()


def alone(job: Callable[..., Answer], *shared: Any) -> Answer:
    """On one thread, so that its sums come out the same on any number of cores."""
    if torch := sys.modules.get("torch"):
        getattr(torch, "set_num_threads", id)(1)  # another thread may still be importing it
    return job(*shared)


def on_cores(workers: int, jobs: Iterable[Callable[..., Answer]], shared: tuple[Any, ...]) -> Iterator[Answer]:
    pool = Parallel(workers, backend="threading", return_as="generator")
    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else None
    try:
        with threadpool_limits(1):
            yield from pool(delayed(alone)(job, *shared) for job in jobs)
    finally:
        if threads:
            sys.modules["torch"].set_num_threads(threads)
