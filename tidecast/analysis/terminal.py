"""The summaries that commands print."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.findings import Findings
from tidecast.analysis.tables import Figures, comparison_figures, describe, run_figures, waterfall_figures

COLOURS = {"profitable": "green", "skill-but-no-profit": "yellow"}


def print_summary(run: Evaluation, console: Console) -> None:
    word, sentence = run.verdict
    console.print(sentence, style=f"bold {COLOURS.get(word, '')}", soft_wrap=True)
    console.print(describe(run), style="dim", soft_wrap=True)
    for figures in [*run_figures(run), *([waterfall_figures(run.waterfall)] if run.waterfall else [])]:
        console.print("", as_table(figures, 34, 17))
    print_notes(run.notes, console)


def print_findings(findings: Findings, console: Console) -> None:
    for comparison in findings.comparisons:
        console.print(f"{comparison.title}. Buying and holding made {comparison.held_return:+.1%}.", style="bold")
        console.print(as_table(comparison_figures(comparison, brief=True)), "")
    for claim in findings.claims:
        console.print(
            f"{claim.mark.capitalize()}: {claim.text}.", style="green" if claim.holds else "red", soft_wrap=True
        )
        console.print(f"  {claim.evidence}", style="dim", soft_wrap=True)
    print_notes(findings.notes, console)
    console.print(findings.headline, style="bold", soft_wrap=True)


def as_table(figures: Figures, first_width: int = 0, width: int = 0) -> Table:
    topic, *sides = figures.header
    columns = [
        Column(topic, min_width=first_width, overflow="fold"),
        *(Column(side, justify="right", min_width=width, overflow="fold") for side in sides),
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in figures.rows:
        table.add_row(*row)
    return table


def print_notes(notes: list[str], console: Console) -> None:
    console.print()
    for note in notes:
        console.print(f"Note: {note}", soft_wrap=True)
