"""The `tidecast` command. It imports late, so that help comes at once."""

import atexit
import gc

import typer

from tidecast.cli import account, data, fetch, lab, models, news, paper, runs, sentiment
from tidecast.garbage import rare_collections

app = typer.Typer(
    help="Find out whether a forecast makes money.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (runs.init, runs.backtest, models.models, models.check_model, models.train, runs.reproduce):
    app.command()(command)
for experiment in (lab.compare, lab.sweep, lab.audit):
    app.command()(experiment)
for name, purpose, commands in [
    ("data", "Check and download prices.", (data.check, fetch.fetch)),
    ("news", "Collect and score headlines.", (news.fetch, sentiment.train, sentiment.score)),
    ("paper", "Trade on paper.", (paper.step, paper.run, paper.fill, *account.COMMANDS)),
    ("feed", "Put bars and headlines on Redis.", (paper.publish, paper.replay)),
]:
    group = typer.Typer(help=purpose, no_args_is_help=True, rich_markup_mode=None)
    for member in commands:
        group.command()(member)
    app.add_typer(group, name=name)


def main() -> None:
    atexit.register(gc.freeze)  # or Python would search every library's objects for garbage on its way out
    with rare_collections():
        app(prog_name="tidecast")
