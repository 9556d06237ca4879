"""How large a file may be, and what a small one may unpack to. Each is measured before it is held in memory."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow.parquet

from tidecast.errors import TidecastError

GIB = 1024**3
MAX_FILE, MAX_PARQUET, MAX_WORKBOOK = 2 * GIB, 4 * GIB, GIB
MAX_SHEET_CELLS = 50_000_000  # from A1 to the farthest cell: the reader holds the empty ones too
CELL = re.compile(rb"""\sr=["']([A-Z]{1,7})(\d{1,10})["']""")
SHARED = re.compile(rb"""\st=["']s["'][^<>]{0,200}>\s*<(?:\w+:)?v>(\d{1,10})<""")


def check_file(path: Path) -> None:
    if path.stat().st_size > MAX_FILE:
        raise TidecastError(f"{path} is over {MAX_FILE // GIB} GiB. Split it into several files.")


def check_parquet(path: Path, columns: Collection[str] | None = None, coded: Collection[str] = ()) -> None:
    """Of the `columns` to be read. A text that repeats is stored once, and stays so only in the `coded` ones."""
    metadata = pyarrow.parquet.read_metadata(path)
    # Not from each chunk's own figures: on a damaged file, asking Arrow for those ends the process.
    groups = [metadata.row_group(place) for place in range(metadata.num_row_groups)]
    used = [column for column in metadata.schema if columns is None or column.path in columns]
    a_column = 8 * max(metadata.num_rows, sum(group.num_rows for group in groups))
    stored = sum(group.total_byte_size for group in groups) - a_column * (metadata.num_columns - len(used))
    size = a_column * len(used)
    uneven = [
        c.path for c in used if (c.physical_type == "BYTE_ARRAY" or c.max_repetition_level) and c.path not in coded
    ]
    if max(size, stored) <= MAX_PARQUET and uneven:
        with pyarrow.parquet.ParquetFile(path, metadata=metadata) as file:
            for batch in file.iter_batches(1024, columns=uneven, use_threads=False):
                if (size := size + batch.get_total_buffer_size()) > MAX_PARQUET:
                    break
    if max(size, stored) > MAX_PARQUET:
        raise TidecastError(f"{path} is over {MAX_PARQUET // GIB} GiB unpacked. Split it, or leave out some columns.")


def check_workbook(path: Path) -> None:
    """A text that repeats is stored once here too."""
    with zipfile.ZipFile(path) as archive:
        size, names = sum(part.file_size for part in archive.infolist()), archive.namelist()
        if size <= MAX_WORKBOOK:
            shared = b"".join(archive.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
            lengths = dict(enumerate(map(len, re.split(rb"<(?:\w+:)?si\b", shared)[1:])))
            for name in (name for name in names if "worksheets/" in name):
                width = height = 0
                for block in blocks(archive, name):
                    size += sum(lengths.get(int(number), 0) for number in SHARED.findall(block))
                    if cells := CELL.findall(block):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width, height = max(width, *map(column_number, letters)), max(height, *map(int, rows))
                if width * height > MAX_SHEET_CELLS:
                    raise TidecastError(
                        f"{path} has a sheet of {height:,} rows x {width:,} columns, over the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
                    )
    if size > MAX_WORKBOOK:
        raise TidecastError(f"{path} is over {MAX_WORKBOOK // GIB} GiB unpacked. Save it as CSV or Parquet.")


def blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Cut between rows."""
    with archive.open(name) as part:
        rest = b""
        while block := part.read(2**22):
            whole, _, rest = (rest + block).rpartition(b"row>")
            yield whole
        yield rest


def column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
