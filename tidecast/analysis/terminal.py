"""The summary that a backtest prints."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.tables import describe, forecast_figures, money_figures

COLOURS = {"profitable": "green", "skill-but-no-profit": "yellow"}


def print_summary(run: Evaluation, console: Console) -> None:
    word, sentence = run.verdict
    console.print(sentence, style=f"bold {COLOURS.get(word, '')}", soft_wrap=True)
    console.print(describe(run), style="dim", soft_wrap=True)
    for (topic, *sides), rows in (money_figures(run), forecast_figures(run)):
        columns = [
            Column(topic, min_width=26),
            *(Column(side, justify="right", min_width=17) for side in sides),
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            table.add_row(*row)
        console.print("", table)
    console.print()
    for note in run.notes:
        console.print(f"Note: {note}", soft_wrap=True)
