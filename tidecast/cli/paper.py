"""The commands that trade a paper account."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tidecast.cli.shared import CONFIG, LATE, ConfigFile, Overrides, echo, plain_errors

Account = Annotated[Path, typer.Option(metavar="DIR", help="The account's folder.")]
Speed = Annotated[float, typer.Option(min=0, help="Bars a second; 0 for as fast as it can.")]
AcceptMissing = Annotated[
    bool, typer.Option("--accept-missing", help="This once, take missing bars for suspensions, and a jump for real.")
]
ACCOUNT = Path("account")


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text)


def clock(text: str) -> datetime:
    """A date alone is the end of that day."""
    return moment(f"{text}T23:59:59" if len(text) <= 10 else text)


@contextmanager
def until_stopped() -> Iterator[None]:
    try:
        with plain_errors():
            yield
    except KeyboardInterrupt:
        echo("Stopped.")


def step(
    config: ConfigFile = CONFIG,
    account: Account = ACCOUNT,
    now: Annotated[
        datetime | None,
        typer.Option(parser=clock, metavar="TIME", help="In place of the clock. Without a zone, it is the exchange's."),
    ] = None,
    accept_missing: AcceptMissing = False,
    overrides: Overrides = None,
) -> None:
    """Catch up, print the next session's orders, and exit: with 0, with 75 if the data is late, or with 1."""
    from tidecast.workflows.paper.daily import paper_step
    from tidecast.workflows.paper.outbox import ORDERS, in_words

    with plain_errors():
        done = paper_step(config, account, overrides or (), now, accept_missing)
    if missed := [
        decision for decision in done.decisions if decision.delivery == "never sent" and decision != done.latest
    ]:
        echo(f"Caught up on {len(missed)} decisions from {missed[0].time} on, which were never sent.")
    for notice in done.notices:
        echo(f"Note: {notice}")
    if done.late:
        echo(f"Data late. {done.late} No orders until it is in.")
    elif done.latest:
        if not done.decisions and done.latest.delivery != "provisional":
            echo("There is no new bar, and the last decision stands.")
        echo(f"{in_words(done.latest)}\nAs a file: {account / ORDERS}")
    if done.undelivered:
        echo(f"Error: {done.undelivered}", err=True)
    raise typer.Exit(LATE if done.late else 1 if done.undelivered else 0)


def run(
    config: ConfigFile = CONFIG,
    account: Account = ACCOUNT,
    replay: Annotated[bool, typer.Option("--replay", help="Follow the config's past bars, with no server.")] = False,
    speed: Speed = 20,
    until: Annotated[
        datetime | None, typer.Option(parser=moment, metavar="BAR", help="Stop after this bar's decision.")
    ] = None,
    accept_missing: AcceptMissing = False,
    overrides: Overrides = None,
) -> None:
    """Follow bars and headlines until Ctrl-C: from Redis if paper.redis is set, or else from the config's sources."""
    with until_stopped():
        from tidecast.workflows.paper.live import paper_run
        from tidecast.workflows.paper.outbox import in_words

        for decision in paper_run(
            config,
            account,
            overrides or (),
            replay=replay,
            speed=speed,
            until=until,
            accept_missing=accept_missing,
            on_news=echo,
        ):
            if decision.orders or decision.ends_day:
                echo(in_words(decision))


def fill(
    order: Annotated[int, typer.Argument(help="The order's number.")],
    quantity: Annotated[float, typer.Argument(help="All the shares that filled; 0 if none did.")],
    price: Annotated[float | None, typer.Argument(help="Their mean price.")] = None,
    fees: Annotated[float | None, typer.Option(help="Commission and taxes; by default, the account's.")] = None,
    account: Account = ACCOUNT,
) -> None:
    """Record the fill that you really got."""
    from tidecast.workflows.paper.corrections import record_fill

    with plain_errors():
        record_fill(account, order, quantity, price, fees)
    echo("Recorded. The next step books it, once the order's bar is in.")


def publish(config: ConfigFile = CONFIG, accept_missing: AcceptMissing = False, overrides: Overrides = None) -> None:
    """Poll the config's sources, and put what is new on Redis, until Ctrl-C."""
    with until_stopped():
        from tidecast.workflows.paper.publishing import publish

        for time in publish(config, overrides or (), echo, accept_missing):
            echo(f"Published {time}".removesuffix(" 00:00:00"))


def replay(
    config: ConfigFile = CONFIG,
    speed: Speed = 20,
    start: Annotated[
        datetime | None, typer.Option(parser=moment, metavar="DAY", help="By default, where the test starts.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Put the config's past bars and headlines on Redis, from where the stream has got to."""
    with until_stopped():
        from tidecast.workflows.paper.publishing import replay

        count = sum(1 for _ in replay(config, overrides or (), start and start.date(), speed, echo))
        echo(f"Published {count:,} timestamps." + " The stream had them all: set another paper.stream." * (not count))
