"""The cells of a text file, by line."""

import csv
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from tidecast.errors import TidecastError
from tidecast.feeds.header import KEYS, Form, Header
from tidecast.feeds.numerals import BLANKS, decimal_mark
from tidecast.feeds.preamble import MAX_TITLE_LINES, Preamble, cells_of, find_preamble

ENCODINGS = ["utf_8", "gb18030", "utf_16", "cp1252", "cp950"]
SAMPLE_LINES = 30
LARGE, CODED = 1024**2, pa.dictionary(pa.int32(), pa.string())
MAX_ROW_BYTES = 16 * 1024**2
MAX_SPARE_CELLS = 100  # past the header's last; a row with more is read apart
LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
SURPLUS = -1  # stands for the places past the header's last
NO_FIGURE = [spelling for blank in BLANKS for spelling in (blank, blank.upper(), blank.title())]


def decode(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """As UTF-8, and what it was."""
    if data.startswith(b"\x1f\x8b"):
        raise TidecastError(f"{name} is not a text file, but one packed with gzip. Unpack it, or save it as Parquet.")
    if encoding is None:
        readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0)
        # A few bytes read well in several encodings, and seldom in UTF-8 by chance.
        ranks = [(r.encoding != "utf_8", r.chaos, ENCODINGS.index(r.encoding)) for r in readings]
        encoding = ENCODINGS[min(ranks)[-1] if ranks else 0]
    try:
        data = data if encoding == "utf_8" and data.isascii() else data.decode(encoding).encode()
    except UnicodeError:
        raise TidecastError(f"{name} is not a text file in {encoding}. Save it as CSV, in UTF-8.") from None
    if b"\0" in data:
        raise TidecastError(f"{name} is not a text file. Save it as CSV, Excel or Parquet.")
    return data.removeprefix("\ufeff".encode()), encoding


def read_cells(name: str, data: bytes, form: Form) -> tuple[pd.DataFrame, Header, str]:
    """The known columns by their places, with the header and the separator."""
    if b"\r\r\n" in data[:100_000]:
        data = data.replace(b"\r\r\n", b"\n")
    wanted = (form.format.header or MAX_TITLE_LINES) + SAMPLE_LINES
    head = [line for line, _ in zip(LINE.finditer(data), range(wanted), strict=False)]
    lines = [line[1].decode() for line in head]
    for number in range(len(lines) - 1):
        # A heading that wraps within its cell.
        if lines[number].count('"') % 2 and lines[number + 1].count('"') % 2:
            lines[number : number + 2] = "", " ".join(lines[number : number + 2])
    preamble = find_preamble(name, lines, form)
    start = head[preamble.lines].start() if preamble.lines < len(head) else len(data)
    mark = re.escape(preamble.separator).encode()
    if preamble.padded:
        data, start = re.sub(rb"(?m)^%b+|(%b)%b+" % (mark, mark, mark), rb"\1", data[start:]), 0
    elif any(f'{preamble.separator} "' in line for line in lines):
        data, start = re.sub(rb'(?s)("(?:[^"]|"")*")|(%b) +(?=")' % mark, rb"\1\2", data[start:]), 0
    sample = [
        cells_of(line[1].decode(), preamble.separator)
        for line, _ in zip(LINE.finditer(data, start), range(SAMPLE_LINES), strict=False)
    ]
    rows = read_body(pa.py_buffer(data)[start:], preamble, sample, form)
    if data.find(b'"', start) >= 0 and data.count(b"\n", start) > len(rows) - (data[-1:] != b"\n"):
        rows.index = first_lines(name, data[start:].decode(), preamble)[rows.index]
    else:
        rows.index += preamble.lines + 1
    return rows, preamble.header, preamble.separator


def read_body(body: pa.Buffer, preamble: Preamble, sample: list[list[str]], form: Form) -> pd.DataFrame:
    """Figures are read as numbers if all are plain, which takes less time and memory than text."""
    header = preamble.header
    widths = [len(row) for row in sample if len(row) > 1]
    usual = min(max(set(widths), key=widths.count, default=len(header.cells)), len(header.cells) + MAX_SPARE_CELLS)
    width = max(usual, max(header.columns) + 1)
    text = dict.fromkeys([*header.columns, *range(len(header.cells), width)], pa.large_string())
    figures = [place for place, ours in header.columns.items() if ours in form.figures]
    if not figures:
        return parse(body, preamble, width, text, ".")
    if body.size > LARGE:  # each key is then held once, which in a small file costs more than it saves
        text |= {place: CODED for place, ours in header.columns.items() if ours in KEYS}
    seen = [row[place] for row in sample for place in figures if place < len(row)]
    decimal = form.format.decimal or ("," in "".join(seen) and decimal_mark(pd.Series(seen))) or "."
    with suppress(pa.ArrowInvalid):
        return parse(body, preamble, width, text | dict.fromkeys(figures, pa.float64()), decimal)
    return parse(body, preamble, width, text, decimal)


def parse(body: pa.Buffer, preamble: Preamble, width: int, types: Mapping[int, Any], decimal: str) -> pd.DataFrame:
    """Indexed from 0. Rows of another width are made to fit, and read apart."""
    separator, known = preamble.separator, len(preamble.header.cells)
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    # On one thread, or Arrow would not know a row's number.
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body if body.size else b"\n"),
        pyarrow.csv.ReadOptions(
            use_threads=False, block_size=MAX_ROW_BYTES, column_names=[str(place) for place in range(width)]
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(place): kind for place, kind in types.items()},
            include_columns=[str(place) for place in types],
            null_values=NO_FIGURE,
            decimal_point=decimal,
        ),
    )
    cells = table.to_pandas(split_blocks=True, self_destruct=True, use_threads=False).set_axis(list(types), axis=1)
    spare = [place for place in types if place >= known]
    surplus = np.zeros(len(cells), bool)
    for place in spare:
        surplus |= (cells.pop(place).str.strip() != "").to_numpy()
    cells[SURPLUS] = surplus
    if not ragged:
        return cells
    odd = [next(csv.reader([text], delimiter=separator), []) for text in ragged.values()]
    quoted = (['"' + cell.replace('"', '""') + '"' for cell in (row + [""] * width)[:width]] for row in odd)
    fitted = parse(pa.py_buffer("\n".join(map(separator.join, quoted)).encode()), preamble, width, types, decimal)
    fitted[SURPLUS] = [any(cell.strip() for cell in row[known:]) for row in odd]
    for place in cells.select_dtypes("category"):
        shared = cells[place].cat.categories.union(fitted[place].cat.categories)
        cells[place], fitted[place] = cells[place].cat.set_categories(shared), fitted[place].cat.set_categories(shared)
    cells.index = np.delete(np.arange(len(cells) + len(odd)), list(ragged))
    return pd.concat([cells, fitted.set_axis(list(ragged))]).sort_index()


def first_lines(name: str, body: str, preamble: Preamble) -> pd.Index:
    """The line on which each row starts, where quoted cells span several."""
    mark = re.escape(preamble.separator)
    cell = rf'(?:"(?:[^"]|"")*+("|\Z))?[^{mark}\r\n]*+'
    line, lines = preamble.lines + 1, []
    for row in re.finditer(rf"(?:{cell}{mark})*+{cell}(?:\r\n|\r|\n|\Z)", body):
        if "" in row.groups():
            raise TidecastError(f"{name}, line {line}: a quotation mark is never closed. Close it, or remove it.")
        lines.append(line)
        line += row[0].count("\n")
    return pd.Index(lines)
