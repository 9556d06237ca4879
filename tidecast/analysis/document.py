"""A result with a headline, as a page in a notebook and as a folder."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import pandas as pd

from tidecast.analysis.report import framed
from tidecast.analysis.spreadsheet import as_csv

FORMAT_VERSION = 1


class Document(ABC):
    title: str
    notes: list[str]

    @property
    @abstractmethod
    def headline(self) -> str: ...

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """For summary.json."""

    @abstractmethod
    def sheets(self) -> dict[str, pd.DataFrame]:
        """By the name of their CSV file."""

    @abstractmethod
    def report(self) -> str:
        """The HTML page."""

    @property
    def summary(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "headline": self.headline, **self.facts(), "notes": self.notes}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def _repr_html_(self) -> str:
        return framed(self.report())

    def write(self, folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(self.summary, indent=2, allow_nan=False) + "\n", "utf-8")
        (folder / "report.html").write_text(self.report(), "utf-8")
        for name, sheet in self.sheets().items():
            (folder / f"{name}.csv").write_bytes(as_csv(sheet, "%.10g"))
