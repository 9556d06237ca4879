"""What a comparison, a sweep and an audit have in common: a headline and some tables, as a page and as a folder."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd
from rich.console import Console

from tidecast.analysis.charts import Chart
from tidecast.analysis.report import framed, render_page
from tidecast.analysis.spreadsheet import as_csv
from tidecast.analysis.tables import Figures
from tidecast.analysis.terminal import as_table, print_notes

FORMAT_VERSION = 1


class Part(NamedTuple):
    heading: str
    text: str
    figures: Figures | None = None
    charts: Mapping[str, Chart] = MappingProxyType({})
    prose: bool = False  # whether its cells are sentences


class Dossier(ABC):
    title: str
    notes: list[str]

    @property
    @abstractmethod
    def headline(self) -> str: ...

    @property
    @abstractmethod
    def tone(self) -> str:
        """The verdict whose colour the headline takes."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """For summary.json."""

    @abstractmethod
    def sheets(self) -> dict[str, pd.DataFrame]:
        """By the name of their CSV file."""

    @abstractmethod
    def parts(self) -> list[Part]: ...

    @abstractmethod
    def settings_text(self) -> str: ...

    @property
    def summary(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, "headline": self.headline, **self.facts(), "notes": self.notes}

    def report(self) -> str:
        """The HTML page."""
        parts = self.parts()
        charts = {name: chart for part in parts for name, chart in part.charts.items()}
        return render_page("dossier.html", charts, dossier=self, parts=parts)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    def _repr_html_(self) -> str:
        return framed(self.report())

    def write(self, folder: Path) -> None:
        (folder / "summary.json").write_text(json.dumps(self.summary, indent=2, allow_nan=False) + "\n", "utf-8")
        (folder / "report.html").write_text(self.report(), "utf-8")
        for name, sheet in self.sheets().items():
            (folder / f"{name}.csv").write_bytes(as_csv(sheet, "%.10g"))

    def show(self, console: Console) -> None:
        console.print(self.headline, style="bold", soft_wrap=True)
        console.print(self.title, style="dim", soft_wrap=True)
        for part in self.parts():
            if part.figures:
                console.print(f"\n{part.heading}", style="bold")
                if part.prose:
                    console.print("\n".join("  ".join(row) for row in part.figures.rows), soft_wrap=True)
                else:
                    console.print(as_table(part.figures))
        print_notes(self.notes, console)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """With None where a figure is undefined."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))
