"""The first lines of a text file: its title, its header of one or more rows, and how its cells are parted."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tidecast.errors import TidecastError
from tidecast.feeds.header import KEYS, Form, Header, simplify
from tidecast.feeds.headless import DATE, guess_header

MAX_TITLE_LINES = 50
MAX_HEADER_CHARACTERS = 100_000
SEPARATORS = ",;\t| "
SYMBOL_LABELS = {*KEYS["symbol"], "symbols", "tickers"}


@dataclass(frozen=True)
class Preamble:
    header: Header
    lines: int  # before the first row
    separator: str
    padded: bool = False  # several separators in a row count as one


def find_preamble(name: str, lines: Sequence[str], form: Form) -> Preamble:
    stated, separators = form.format.header, form.format.separator or SEPARATORS
    nearest = None
    for number in range(min(len(lines), MAX_TITLE_LINES)) if stated is None else range(len(lines))[stated - 1 : stated]:
        readings = [read_at(lines, number, mark, form) for mark in separators if mark == "," or mark in lines[number]]
        for preamble in sorted(readings, key=lambda reading: -len(reading.header.columns))[:1]:
            # Numbered columns fit any line.
            if form.fits(preamble.header.columns) and not (form.of_bars and is_row(preamble.header.cells)):
                form.check(f"{name}, line {number + 1}", preamble.header)
                return preamble
            named = any(preamble.header.cells[place].strip() for place in preamble.header.columns)
            if nearest is None and (stated or (named and len(preamble.header.columns) > 1)):
                nearest = number, preamble.header
    if form.of_bars and not stated and (nearest is None or is_row(nearest[1].cells)):
        for number, line in enumerate(lines[:MAX_TITLE_LINES]):
            separator = part_by(line, separators)
            rows = [cells_of(row, separator) for row in lines[number : number + 20] if row.strip()]
            if is_row(cells_of(line, separator)):
                above = cells_of(lines[number - 1], separator) if number and stated is None else []
                if sum(map(bool, above)) >= max(sum(map(bool, rows[0])) - 1, 3):
                    nearest = number - 1, form.read(above)
                    break
                header = replace(guess_header(f"{name}, line {number + 1}", rows, form), title=" ".join(lines[:number]))
                return Preamble(header, number, separator, separator == " ")
    if nearest:
        form.check(f"{name}, line {nearest[0] + 1}", nearest[1])
    raise TidecastError(f"{name} has no header. Start it with a line such as: {form.example}")


def read_at(lines: Sequence[str], number: int, separator: str, form: Form) -> Preamble:
    """On the assumption that this line is the header."""
    cells = cells_of(lines[number], separator)
    gaps = "".join("x" if cell else " " for cell in cells).strip()
    padded = separator == " " or (gaps.count(" ") >= 3 and "xx" not in gaps)
    cells = [cell for cell in cells if cell] if padded else cells
    below = [cells_of(line, separator) for line in lines[number + 1 : number + 5]] if form.of_bars else []
    rest = next((count for count, row in enumerate(below) if is_row(row)), 0)
    columns = form.locate(cells)
    if cells and form.key not in columns.values():
        dated = below and len(below[rest]) >= len(cells) > 1 and DATE.match(below[rest][0]) and not is_row(cells)
        # pandas leaves an index unnamed, and yfinance puts its dates under Price.
        if not cells[0] or (dated and (0 not in columns or "close" in form.locate(cells[1:]).values())):
            cells[0] = form.key
    above = [cells_of(lines[number - 1], separator)] if number and form.of_bars else []
    symbols = next(filter(None, (symbols_in(row, cells) for row in below[:rest] + above)), [])
    # A bad first row is no part of the header.
    rest = rest if all(symbols_in(row, cells) or not any(map(has_figure, row)) for row in below[:rest]) else 0
    header = replace(form.read(cells, symbols), title=" ".join(lines[:number]))
    first = next((line for line in lines[number + 1 + rest :] if line.strip()), separator)
    if form.of_bars and separator not in first.strip():  # TongDaXin parts its header by tabs, whatever its rows
        separator = part_by(first, form.format.separator or SEPARATORS)
    return Preamble(header, number + 1 + rest, separator, padded)


def symbols_in(row: Sequence[str], cells: Sequence[str]) -> list[str]:
    """If `row` gives the symbol of each column. A merged cell leaves blanks to its right."""
    named = [cell for cell in cells if cell]
    repeats = len(set(named)) < len(named)
    if not any(row[1:]) or not (simplify(row[0]) in SYMBOL_LABELS or (repeats and not row[0])):
        return []
    symbols = [""]
    for place in range(1, len(cells)):
        symbols.append((row[place] if place < len(row) else "") or symbols[-1])
    return symbols if repeats or len(set(symbols) - {""}) == 1 else []


def cells_of(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line[:MAX_HEADER_CHARACTERS]], delimiter=separator, skipinitialspace=True), [])
    ]


def part_by(line: str, separators: str) -> str:
    """The separator of a row of figures. Commas and spaces may also stand within its cells."""
    return next((mark for mark in "\t;|, " if mark in separators and len(cells_of(line, mark)) > 1), separators[0])


def has_figure(cell: str) -> bool:
    return bool(re.match(r"\W*\d", cell))


def is_row(cells: Sequence[str]) -> bool:
    """A date, and a figure after it."""
    return any(DATE.match(cell) and any(map(has_figure, cells[place + 1 :])) for place, cell in enumerate(cells[:4]))
