"""The line to a vendor: one at a time, paced, and in a process of its own.

The libraries keep global state and print as they go. Some calls have no timeout, and baostock's spin for ever once the
server hangs up. Only a process can be stopped from all that.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from typing import Any
from zoneinfo import ZoneInfo

import filelock
from tenacity import Retrying, retry_if_not_exception_type, stop_after_attempt, wait_exponential

from tidecast.feeds.vendors.contract import Blocked, UnknownSymbol, Vendor, VendorError
from tidecast.folders import cache_folder
from tidecast.market.rules import SESSIONS

DEADLINE = 30.0  # seconds for one request
ATTEMPTS = 3
BACKOFF = 2.0  # seconds before the second attempt, doubled for the third
QUEUE = 600.0  # seconds to wait for another program's download
OUTAGE = 2  # failed requests in a row, after which the vendor is taken to be down


class Line:
    """Opens on the first request."""

    def __init__(self, vendor: Vendor) -> None:
        # Limits are on the user, and not on one of their stores.
        folder = cache_folder()
        self.vendor, self.tally = vendor, folder / f"{vendor.name}.requests"
        self.lock = filelock.FileLock(folder / f"{vendor.name}.lock", QUEUE)
        self.child: subprocess.Popen[bytes] | None = None
        self.answered, self.failures = -vendor.pause, 0
        self.down: VendorError | None = None

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.down:
            raise self.down
        retrying = Retrying(
            retry=retry_if_not_exception_type((Blocked, UnknownSymbol)),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_exponential(BACKOFF),
            reraise=True,
        )
        try:
            answer = retrying(self.attempt, function, arguments)
        except VendorError as error:
            self.failures = 0 if isinstance(error, UnknownSymbol) else self.failures + 1
            if isinstance(error, Blocked) or self.failures >= OUTAGE:
                self.down = error
            raise
        self.failures = 0
        return answer

    def attempt(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self.take_turn()
        answer = self.send(function, arguments)
        self.answered = time.monotonic()
        if not isinstance(answer, VendorError):
            return answer
        if not isinstance(answer, UnknownSymbol):
            self.hang_up()
        raise answer

    def take_turn(self) -> None:
        name = self.vendor.name
        if not self.lock.is_locked:
            if find_spec(name) is None:
                raise Blocked(
                    f'it is not installed. Run `pip install ".[{name}]"` in Tidecast\'s folder, or `pip install {name}`'
                )
            try:
                self.lock.acquire()
            except filelock.Timeout:
                raise Blocked("another program is still downloading from it. Let that one finish") from None
        if limit := self.vendor.requests_a_day:
            today = str(datetime.now(ZoneInfo(SESSIONS["cn"].zone)).date())
            day, _, count = (self.tally.read_text() if self.tally.exists() else "").partition(" ")
            made = int(count) if day == today and count.isdigit() else 0
            if made >= limit:
                raise Blocked(f"today's {limit:,} requests are spent. Go on tomorrow")
            self.tally.write_text(f"{today} {made + 1}")
        time.sleep(max(self.answered + self.vendor.pause - time.monotonic(), 0))

    def send(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        # Not multiprocessing, which would run the user's script a second time.
        self.child = self.child or subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({self.vendor.name!r})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONUTF8": "1"},
        )
        assert self.child.stdin and self.child.stdout  # noqa: PT018
        try:
            pickle.dump((function, arguments, DEADLINE), self.child.stdin)
            self.child.stdin.flush()
            return pickle.load(self.child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return VendorError(f"no answer in {DEADLINE:g} seconds")
        except BaseException:  # Ctrl-C does not wait for the answer
            self.hang_up()
            raise

    def hang_up(self) -> None:
        if self.child:
            with suppress(OSError), self.child:
                self.child.kill()
            self.child = None

    def close(self) -> None:
        if self.child and self.vendor.farewell:
            self.send(self.vendor.farewell, ())
        self.hang_up()
        self.lock.release(force=True)


def outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The answer, or the error in its place. A garbled reply can make these libraries raise anything."""
    try:
        return function(*arguments)
    except VendorError as error:
        return error
    except Exception as error:
        return VendorError(f"{type(error).__name__}: {str(error)[:200]}")


def serve(library: str) -> None:
    """The child keeps its own deadline, so that it ends even if its parent has been killed."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with suppress(Exception):  # the first request will say what is wrong
        __import__(library)
    with suppress(EOFError):
        while True:
            function, arguments, deadline = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(deadline, exit=True)
            answer = outcome(function, arguments)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(answer, answers)
            answers.flush()
