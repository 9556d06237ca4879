"""What a comparison, a sweep and an audit have in common: a headline and some tables, on a page and in the terminal."""

from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd
from rich.console import Console

from tidecast.analysis.charts import Chart
from tidecast.analysis.document import Document
from tidecast.analysis.report import render_page
from tidecast.analysis.tables import Figures
from tidecast.analysis.terminal import as_table, print_notes


class Part(NamedTuple):
    heading: str
    text: str
    figures: Figures | None = None
    charts: Mapping[str, Chart] = MappingProxyType({})
    prose: bool = False  # whether its cells are sentences


class Dossier(Document):
    @property
    @abstractmethod
    def tone(self) -> str:
        """The verdict whose colour the headline takes."""

    @abstractmethod
    def parts(self) -> list[Part]: ...

    @abstractmethod
    def settings_text(self) -> str: ...

    def report(self) -> str:
        parts = self.parts()
        charts = {name: chart for part in parts for name, chart in part.charts.items()}
        return render_page("dossier.html", charts, dossier=self, parts=parts)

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
