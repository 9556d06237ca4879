"""From what `data.bars` says to the files and frames that it means."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.filenames import symbol_in
from tidecast.feeds.simulated import simulate

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls")


def nasdaq() -> pd.DataFrame:
    """The NASDAQ Composite, 1999 to 2018, read from the arch package without the second it takes to import."""
    spec = find_spec("arch")
    assert spec is not None
    bars = pd.read_csv(Path(str(spec.origin)).parent / "data" / "nasdaq" / "nasdaq.csv.gz")
    return bars.assign(symbol="^IXIC")


SAMPLES: dict[str, Callable[[], pd.DataFrame]] = {"sample:nasdaq": nasdaq, "sample:simulated": lambda: simulate().bars}


def is_sample(source: Any) -> bool:
    return isinstance(source, str) and source.startswith("sample:")


def expand(source: Any) -> Iterator[tuple[Path | pd.DataFrame, str]]:
    """Each file or frame, with the symbol that it stands for should it have no symbol column."""
    if isinstance(source, pd.DataFrame):
        yield source, "UNNAMED"
    elif isinstance(source, dict):
        yield from ((table, str(symbol)) for symbol, part in source.items() for table, _ in expand(part))
    elif isinstance(source, list):
        for part in source:
            yield from expand(part)
    elif is_sample(source):
        if source not in SAMPLES:
            raise TidecastError(f"There is no {source}. {suggest(source, SAMPLES)}")
        yield SAMPLES[source](), source
    else:
        try:
            paths = find_files(Path(source))
        except (OSError, ValueError) as error:
            raise TidecastError(f"{source} cannot be looked for ({error}). Check the path.") from None
        yield from ((path, symbol_in(path.stem)) for path in paths)


def find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        # Excel and macOS leave files of their own beside the real ones, and people a readme.
        entries = [entry for entry in path.iterdir() if not entry.name.lower().startswith(("~$", ".", "readme"))]
        found = [entry for entry in entries if entry.suffix.lower() in SUFFIXES]
    else:
        # The folders that exist are taken as written, though their names may hold brackets.
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        found = list(root.glob(str(path.relative_to(root))))
    if not any(entry.is_file() for entry in found):
        raise TidecastError(
            f"No file matches {path}. Check the path: in a config, it starts from that config's folder."
        )
    return sorted(entry for entry in found if entry.is_file())
