"""Progress bars, on standard error and only where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress_bar(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each of `total` steps."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal and not (console.is_jupyter and total),
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        task, steps, stride = progress.add_task(description, total=total), count(1), (total or 0) // 500 + 1
        yield lambda: None if next(steps) % stride else progress.advance(task, stride)
