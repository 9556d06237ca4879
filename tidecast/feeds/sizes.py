"""How large a file may be, and what a small one may unpack to. Each is measured before it is unpacked."""

import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow.compute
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


def check_parquet(path: Path, columns: Collection[str] | None = None) -> None:
    """Only the `columns` to be read count. A value that repeats is stored once, so the file's own sizes say little."""
    metadata = pyarrow.parquet.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if columns is None or chunk.path_in_schema in columns]
    size = sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks)
    coded = {c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page}
    if size <= MAX_PARQUET and coded:
        with pyarrow.parquet.ParquetFile(path, metadata=metadata, read_dictionary=coded) as file:
            for batch in file.iter_batches(2**20, columns=sorted(coded)):
                for texts in batch.columns:
                    if pyarrow.types.is_dictionary(texts.type):
                        lengths = pyarrow.compute.binary_length(texts.dictionary).take(texts.indices)
                        size += pyarrow.compute.sum(lengths, min_count=0).as_py()
    if size > MAX_PARQUET:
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
