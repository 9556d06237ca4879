"""A sheet of an Excel workbook, as the CSV that Excel would save, so that one reader serves both."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from tidecast.errors import TidecastError, suggest
from tidecast.feeds.sizes import check_workbook

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # many an export named .xls is only text
DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)  # what zipfile raises


def sheets(path: Path, wanted: str | int | None) -> Iterator[tuple[str, bytes]]:
    """The name and text of the one wanted, or else of each."""
    try:
        if zipfile.is_zipfile(path):
            check_workbook(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            if wanted is not None:
                by_place = names[wanted - 1 : wanted] if isinstance(wanted, int) and wanted > 0 else []
                if not (chosen := [str(wanted)] if str(wanted) in names else by_place):
                    raise TidecastError(f"{path} has no sheet {wanted}. {suggest(str(wanted), names)}")
                names = chosen
            for name in names:
                text = io.StringIO()
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                csv.writer(text, lineterminator="\n").writerows(map(spell, row) for row in rows)
                yield name, text.getvalue().encode()
    except (CalamineError, *DAMAGED) as error:
        raise TidecastError(
            f"{path} is not a text file, nor a workbook that opens ({error}). Save it as CSV."
        ) from None


def spell(cell: object) -> object:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    # Excel keeps a time as a fraction of a day, so 09:35 may come back as 09:34:59.999.
    if isinstance(cell, time):
        return str(spell(datetime.combine(datetime.min, cell)))[11:]
    if isinstance(cell, datetime):
        return (cell + timedelta(milliseconds=500)).replace(microsecond=0)
    return re.sub(r"[\r\n]+", " ", cell) if isinstance(cell, str) else cell  # a line for each row


def saved_at(path: Path) -> datetime | None:
    """As the workbook itself records it, which survives being copied. Some writers leave out the zone."""
    try:
        with zipfile.ZipFile(path) as archive:
            stamps = re.findall(r">(\d{4}-[\d-]+T[\d:]+Z?)<", archive.read("docProps/core.xml").decode())
        return datetime.fromisoformat(max(stamps))
    except (KeyError, *DAMAGED):
        return None
