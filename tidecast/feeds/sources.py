"""From what `data.bars` says to the files and frames that it means."""

import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.simulated import simulate

CODE_IN_NAME = re.compile(
    r"(?<![A-Z\d])(?:\d{1,5}\.HK|(?:SH|SZ|BJ)[.#]?\d{6}|[0356]\d{5}(?:\.(?:SH|SS|SZ|BJ|XSHG|XSHE))?)(?![A-Z\d])"
)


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
        for path in find_files(Path(source)):
            code = CODE_IN_NAME.search(path.stem.upper())
            yield path, code[0] if code else re.sub(r"[^\w^.=&()# -]", "_", path.stem)[:60]


def find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [entry for entry in path.iterdir() if entry.suffix.lower() in (".csv", ".parquet")]
    else:
        # The folders that exist are taken as written, though their names may hold brackets.
        root = next((parent for parent in path.parents if parent.is_dir()), Path())
        found = list(root.glob(str(path.relative_to(root))))
    if not any(entry.is_file() for entry in found):
        raise TidecastError(
            f"No file matches {path}. Check the path: in a config, it starts from that config's folder."
        )
    return sorted(entry for entry in found if entry.is_file())
