"""What came of running a paper's protocol: its comparisons, and its claims judged by them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from tidecast.analysis.charts import comparison_charts
from tidecast.analysis.comparison import NO_CHANGE, Comparison
from tidecast.analysis.document import Document
from tidecast.analysis.report import render_page
from tidecast.analysis.tables import comparison_figures

LEVEL = 0.05


class Duel(NamedTuple):
    """That `better` errs less than `worse`."""

    comparison: Comparison
    better: str
    worse: str
    least_cut: float = 0  # as a share of the error of `worse`

    @property
    def cut(self) -> float:
        return 1 - self.comparison.error(self.better) / self.comparison.error(self.worse)

    @property
    def p(self) -> float | None:
        return self.comparison.diebold_mariano(self.better, self.worse)

    @property
    def won(self) -> bool:
        return self.cut > self.least_cut

    @property
    def significant(self) -> bool:
        return self.won and self.p is not None and self.p < LEVEL


def duels(comparison: Comparison, better: Iterable[str], worse: Iterable[str]) -> list[Duel]:
    return [Duel(comparison, first, second) for first in better for second in worse if first != second]


@dataclass(frozen=True)
class Claim:
    text: str
    duels: list[Duel]
    needs_significance: bool = False

    @property
    def holds(self) -> bool:
        return all(duel.significant if self.needs_significance else duel.won for duel in self.duels)

    @property
    def mark(self) -> str:
        return "holds" if self.holds else "does not hold"

    @property
    def evidence(self) -> str:
        won, sure = sum(duel.won for duel in self.duels), sum(duel.significant for duel in self.duels)
        favoured = {(duel.comparison.title, duel.comparison.measure, duel.better): duel for duel in self.duels}
        useful = sum(Duel(duel.comparison, duel.better, NO_CHANGE).significant for duel in favoured.values())
        return (
            f"True in {won} of {len(self.duels)} comparisons, {sure} with p < {LEVEL}. "
            f"The favoured model beats no change, with p < {LEVEL}, in {useful} of {len(favoured)}."
        )


@dataclass(frozen=True)
class Reached(Claim):
    """One about a single figure, in place of duels."""

    reached: bool = False
    found: str = ""

    @property
    def holds(self) -> bool:
        return self.reached

    @property
    def evidence(self) -> str:
        return self.found


@dataclass(frozen=True, repr=False)
class Findings(Document):
    title: str
    comparisons: list[Comparison]
    claims: list[Claim]
    notes: list[str]

    @property
    def headline(self) -> str:
        entries = [Duel(c, label, NO_CHANGE) for c in self.comparisons for label in c.entries if label != NO_CHANGE]
        profitable = sum(duel.comparison.entries[duel.better].verdict == "profitable" for duel in entries)
        return (
            f"{sum(claim.holds for claim in self.claims)} of {len(self.claims)} claims hold. Of {len(entries)} "
            f"forecasts, {sum(duel.significant for duel in entries)} beat no change with p < {LEVEL}, "
            f"and {profitable} were profitable."
        )

    @property
    def results(self) -> pd.DataFrame:
        tables = {comparison.title: comparison.table() for comparison in self.comparisons}
        return pd.concat(tables, names=["comparison"]).reset_index(level=0).reset_index(drop=True)

    def facts(self) -> dict[str, Any]:
        return {"claims": [{"claim": c.text, "holds": c.holds, "evidence": c.evidence} for c in self.claims]}

    def sheets(self) -> dict[str, pd.DataFrame]:
        return {"results": self.results}

    def report(self) -> str:
        charts = {
            f"{kind}{number}": chart
            for number, comparison in enumerate(self.comparisons)
            for kind, chart in comparison_charts(comparison).items()
        }
        return render_page("findings.html", charts, findings=self, figures=comparison_figures)
