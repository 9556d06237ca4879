"""The `tidecast` command. It imports late, so that help comes at once."""

import typer

from tidecast.cli import models, runs

app = typer.Typer(
    help="Find out whether a forecast makes money.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (runs.init, runs.backtest, models.models, models.check_model, models.train, runs.reproduce):
    app.command()(command)
