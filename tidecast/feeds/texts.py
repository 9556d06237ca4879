"""Files of texts, with or without labels. Unlike a table of prices, one may have a single column and no number."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from tidecast.errors import TidecastError
from tidecast.feeds.cells import MAX_BYTES
from tidecast.feeds.delimited import decode
from tidecast.feeds.header import KEYS, Form
from tidecast.feeds.preamble import MAX_TITLE_LINES
from tidecast.feeds.table import Table
from tidecast.feeds.times import read_days

FORM = Form(
    {
        "text": [
            "text",
            "headline",
            "title",
            "sentence",
            "新闻标题",
            "标题",
            "標題",
            "文本",
            "content",
            "内容",
            "內容",
        ],
        "label": ["label", "sentiment", "class", "标签", "標籤", "情感", "情绪", "情緒"],
        "split": ["split"],
        "date": [*KEYS["date"], "published", "knownat", "发布时间", "發布時間"],
    },
    "text",
    ["text"],
)
LABELS = {
    **dict.fromkeys(["negative", "neg", "bad", "bearish", "负面", "負面", "消极", "消極", "利空", "-1"], -1),
    **dict.fromkeys(["neutral", "neu", "中性", "中立", "0"], 0),
    **dict.fromkeys(["positive", "pos", "good", "bullish", "正面", "积极", "積極", "利好", "1", "+1"], 1),
}
SPLITS = {
    "train": False,
    "training": False,
    **dict.fromkeys(["test", "eval", "dev", "val", "valid", "validation"], True),
}


def read_texts(path: Path) -> tuple[Table, pd.DataFrame]:
    """The columns that we know, and all of them as they were."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TidecastError(f"{path} is over 2 GiB. Split it.")
        if path.suffix.lower() in (".parquet", ".pq"):
            whole, unit = pd.read_parquet(path), "row"
            whole = whole.reset_index(drop=not any(whole.index.names)).rename(index=lambda row: row + 1)
        else:
            whole, unit = from_text(path), "line"
    except (OSError, pyarrow.ArrowException) as error:
        raise TidecastError(f"{path} cannot be read as CSV or Parquet: {str(error).strip()}") from error
    names = [str(name) for name in whole.columns]
    columns = FORM.locate(names)
    if "text" not in columns.values():
        raise TidecastError(f"{path}: no text column among {', '.join(names[:20])}. Name one of them text.")
    for place, ours in columns.items():
        if [name.strip().lower() for name in names].count(names[place].strip().lower()) > 1:
            raise TidecastError(f"{path}: two columns could be {ours}. Remove or rename one.")
    return Table(str(path), whole.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1), unit), whole


def from_text(path: Path) -> pd.DataFrame:
    lines = io.TextIOWrapper(io.BytesIO(decode(str(path), path.read_bytes(), None)[0]), "utf-8")
    for line in range(1, MAX_TITLE_LINES + 1):
        content = lines.readline(csv.field_size_limit())
        separator = max(",;\t|", key=content.count)
        header = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
        if "text" in FORM.locate(header).values():
            rows = dict(records(path, lines, separator, header, line))
            return pd.DataFrame(list(rows.values()), list(rows), header, "str")
    raise TidecastError(f"{path} has no text column. Start it with a line such as: text,label")


def records(
    path: Path, lines: io.TextIOWrapper, separator: str, header: list[str], above: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line's number, but for empty ones and repeats of the header."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=len(header) > 1, strict=True)
    line, width = above + 1, len(header)
    try:
        for row in reader:
            cells = [separator.join(row)] if width == 1 else row
            if any(cells[width:]):
                raise csv.Error("more cells than the header has")
            if "".join(row).strip() and cells != header:
                yield line, cells[:width] + [""] * (width - len(cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise TidecastError(
            f'{path}, line {line}: {error}. Put each text in quotes, and write a quote inside one as "".'
        ) from None


def read_examples(path: Path, labelled: bool) -> pd.DataFrame:
    """`text`; `label`, `day` and `test`, which are missing where the file does not say."""
    table, _ = read_texts(path)
    table = Table(table.name, table.rows[table.text("text").notna()], table.unit)
    if table.rows.empty:
        raise TidecastError(f"{path} has no texts. Add some under its header.")
    days = read_days(table, "date")
    if np.isnat(days).any() and not np.isnat(days).all():
        table.fail(np.isnat(days), "the date is missing. Date every text, or none.")
    rows = pd.DataFrame(
        {"text": table.text("text"), "day": days, "test": choice(table, "split", SPLITS, "train or test")}
    )
    return rows.assign(label=read_labels(table) if labelled else np.nan)


def read_labels(table: Table) -> pd.Series:
    if table.text("label").isna().all():
        raise TidecastError(
            f"{table.name} has no labels. Add a label column, or let a teacher give them with --teacher."
        )
    labels = choice(table, "label", LABELS, "positive, negative or neutral; or 1, -1 or 0")
    binary = table.text("label").dropna().str.fullmatch(r"[01](\.0+)?").all()
    return labels.replace(0, -1) if binary else labels


def choice(table: Table, column: str, meanings: dict[str, int] | dict[str, bool], cure: str) -> pd.Series:
    cells = table.text(column)
    chosen = (
        cells.str.normalize("NFKC")
        .str.lower()
        .str.replace(r"[.,]0+$", "", regex=True)
        .str.replace("\u2212", "-")
        .map(meanings)
    )
    if (unknown := cells.notna() & chosen.isna()).any():
        table.fail(unknown, f"the {column} is {cells[unknown].iloc[0][:40]!r}. Write {cure}.")
    return chosen.astype(float)
