"""The command that collects headlines."""

import typer

from tidecast.cli.shared import CONFIG, ConfigFile, Overrides, echo, plain_errors


def fetch(config: ConfigFile = CONFIG, overrides: Overrides = None) -> None:
    """Poll each news source once, into the archive."""
    from tidecast.workflows.news_fetch import fetch

    with plain_errors():
        archive, feeds = fetch(config, overrides or ())
    for health in feeds:
        echo(f"FAIL  {health.feed}: {health.error}" if health.error else f"ok    {health.feed}: {health.new:,} new")
    echo(f"Archive: {archive}")
    raise typer.Exit(1 if any(health.error for health in feeds) else 0)
