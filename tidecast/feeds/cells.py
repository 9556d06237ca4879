"""The rows of a file or a DataFrame under our column names, without the lines that are no rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

from tidecast.errors import TidecastError, some
from tidecast.feeds import workbook
from tidecast.feeds.delimited import SURPLUS, decode, read_cells
from tidecast.feeds.header import KEYS, Form, Header
from tidecast.feeds.sizes import check_file, check_parquet
from tidecast.market.rules import Mask

DATED = r"\W*\d|[A-Za-z]+\W+\d|[A-Za-z]+,? [A-Za-z]+\.? \d"
FOOTER = "(?i)#|©|(?:(?:data )?source|note|exported|(?:数据|資料)?[来來]源|[注註]) ?[:\uff1a]"


@dataclass(frozen=True)
class Cells:
    name: str
    rows: pd.DataFrame
    header: Header
    surplus: Mask  # rows with more cells than the header
    facts: dict[str, Any]


def from_file(path: Path, form: Form) -> Cells:
    check_file(path)
    status = path.stat()
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1" or path.suffix.lower() in (".parquet", ".pq"):
        with as_parquet(path):
            frame = read_parquet(path, form)
        cells = from_frame(str(path), frame, form)
    elif signature in workbook.SIGNATURES:
        cells = from_workbook(path, form)
    else:
        data, encoding = decode(str(path), path.read_bytes(), form.format.encoding)
        rows, header, separator = read_cells(str(path), data, form)
        cells = gather(str(path), rows, header, form, encoding=encoding, separator=separator)
    cells.facts["saved"] = cells.facts.get("saved") or datetime.fromtimestamp(status.st_mtime, UTC)
    return cells


def from_workbook(path: Path, form: Form) -> Cells:
    """From the one sheet that holds such a table."""
    found, errors = {}, []
    commas = replace(form, format=form.format.model_copy(update={"separator": ","}))
    for sheet, text in workbook.sheets(path, form.format.sheet):
        try:
            found[sheet] = read_cells(f"{path}, sheet {sheet}", text, commas)
        except TidecastError as error:
            errors.append(error)
    if len(found) > 1:
        cure = "Choose one with data.sheet." if form.of_bars else "Save the one that you mean by itself."
        raise TidecastError(f"{path} has a table on several sheets: {some(list(found))}. {cure}")
    if not found:
        raise errors[0] if errors else TidecastError(f"{path} has no sheet.")
    sheet, (rows, header, _) = found.popitem()
    return gather(str(path), rows, header, form, sheet=sheet, saved=workbook.saved_at(path))


def read_parquet(path: Path, form: Form) -> pd.DataFrame:
    """Only the columns that we know, each in one piece, which pandas takes without a copy."""
    with pyarrow.parquet.ParquetFile(path) as file:
        names, metadata = file.schema_arrow.names, file.metadata
    columns = {names[place]: ours for place, ours in form.locate(names).items()}
    numbered = any(isinstance(heading, int) for heading in (form.format.headings or {}).values())
    if "text" in form.headings or numbered or not form.fits(form.locate(names)) or not metadata.num_rows:
        return whole_parquet(path)
    check_parquet(path, columns, [name for name, ours in columns.items() if ours in KEYS])
    labels = [name for name, ours in columns.items() if ours in (*KEYS, "name")]
    with pyarrow.parquet.ParquetFile(
        path, metadata=metadata, read_dictionary=labels, page_checksum_verification=True
    ) as file:
        table = intact(pyarrow.Table.from_batches(file.iter_batches(metadata.num_rows, columns=list(columns))), file)
    return table.to_pandas(date_as_object=False, split_blocks=True, ignore_metadata=True)


def whole_parquet(path: Path) -> pd.DataFrame:
    with as_parquet(path):
        check_parquet(path)
        with pyarrow.parquet.ParquetFile(path, page_checksum_verification=True) as file:
            return intact(file.read(), file).to_pandas()


def intact(table: pyarrow.Table, file: pyarrow.parquet.ParquetFile) -> pyarrow.Table:
    """Arrow passes on broken text, and may stop early without a word."""
    table.validate(full=True)
    if len(table) != file.metadata.num_rows:
        raise ValueError("some rows are missing")
    return table


@contextmanager
def giving_back() -> Iterator[None]:
    """Around a reader of large tables, or Arrow would keep as much memory as they took."""
    yield
    pyarrow.default_memory_pool().release_unused()


@contextmanager
def as_parquet(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise TidecastError(f"{path} cannot be read as Parquet ({str(error)[:200]}). Save it again.") from None


def from_frame(name: str, frame: pd.DataFrame, form: Form) -> Cells:
    if isinstance(frame.index, pd.DatetimeIndex) and "date" not in form.locate(list(frame.columns)).values():
        frame = frame.rename_axis("date")
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name:
        # Behind the others, which keep their places.
        levels = frame.index.nlevels
        frame = frame.reset_index(allow_duplicates=True)
        frame = frame.iloc[:, np.roll(np.arange(frame.shape[1]), -levels)]
    rows = [[str(cell) for cell in frame.columns.get_level_values(level)] for level in range(frame.columns.nlevels)]
    if len(rows) == 2:  # as yfinance gives them: the column's name and its symbol, in either order
        rows.sort(key=lambda row: -len(form.locate(row)))
        rows[0] = [name or symbol for name, symbol in zip(*rows, strict=True)]
    header = form.check(name, form.read(*rows[:2]))
    cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return gather(name, cells, header, form)


def gather(name: str, cells: pd.DataFrame, header: Header, form: Form, **facts: Any) -> Cells:
    """Names the columns, and stacks symbols that stand side by side."""

    def part(symbol: str | None) -> pd.DataFrame:
        own = {ours: place for place, ours in header.columns.items() if header.symbols.get(place) in (None, symbol)}
        rows = cells[list(own.values())].set_axis(pd.Index(list(own), object), axis=1)
        return rows.assign(symbol=symbol) if symbol else rows

    symbols = dict.fromkeys(header.symbols[place] for place in header.columns if place in header.symbols)
    rows = pd.concat(map(part, symbols)) if symbols else part(None)
    if SURPLUS not in cells:
        rows = rows.dropna(how="all") if rows[form.key].hasnans else rows
        return Cells(name, rows, header, np.zeros(len(rows), bool), facts)
    surplus, filler = np.tile(cells[SURPLUS], len(symbols) or 1), is_filler(rows, header, form)
    if filler.any():
        rows, surplus = rows[~filler], surplus[~filler]
    if not form.of_bars:
        rows = rows.mask(rows == "")
    return Cells(name, rows, header, surplus, facts)


def is_filler(rows: pd.DataFrame, header: Header, form: Form) -> Mask:
    """Empty rows, footers and repeated headers."""
    key = rows[form.key]
    if form.key != "date":
        blank = rows.apply(lambda cells: cells.str.strip() == "")
        prose = blank.iloc[:, 0] | (rows.iloc[:, 0].str.strip().str.contains("[\\s:\uff1a]") & (form.key == "symbol"))
        return np.asarray((key.str.strip() == header.written[form.key]) | (prose & blank.iloc[:, 1:].all(axis=1)))
    if "close" in rows and rows["close"].dtype == float and not rows["close"].hasnans:
        return np.zeros(len(rows), bool)
    codes, distinct = (key.cat.codes, key.cat.categories) if key.dtype == "category" else pd.factorize(key)
    odd: Mask = np.asarray(~distinct.str.match(DATED) | distinct.str.fullmatch(r"\d+ [A-Za-z]{4}\D*"))[codes]
    if odd.any():
        below = np.logical_and.accumulate(odd[::-1])[::-1] & ~odd.all()
        odd[odd] = ~has_data(rows[odd], below[odd], header, form)
    return odd


def has_data(undated: pd.DataFrame, below: Mask, header: Header, form: Form) -> Mask:
    """A figure or a text, which must not be lost for want of a date. `below` is true past the last dated row."""
    cells = undated.astype("str").fillna("").apply(lambda column: column.str.strip())
    figures = cells.drop(columns=[*KEYS, "name", "text"], errors="ignore").apply(lambda c: c.str.match(r"\W*\d"))
    # A footer may count the rows, or add up the volume.
    found = np.where(below, figures.filter(form.needed).any(axis=1), figures.any(axis=1))
    if "text" in cells:
        # A footer's own words may reach this column. It stands apart, or opens with a label such as "Source:".
        apart = np.logical_or.accumulate(below & (cells == "").all(axis=1).to_numpy())
        labelled = cells[header.columns[min(header.columns)]].str.match(FOOTER).to_numpy()
        found |= (cells["text"] != "").to_numpy() & ~(below & (apart | labelled))
    return np.asarray(found & (cells["date"] != header.written["date"]))
