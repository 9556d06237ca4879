"""One Redis stream, for bars and headlines alike, so that they keep their order."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

import redis

from tidecast.errors import TidecastError
from tidecast.feeds.streams.messages import Bad, Message, decode, encode

Answer = TypeVar("Answer")

RESHAPING = {"protocol", "decode_responses", "legacy_responses"}
BATCH = 500
KEPT_BARS = 1_000_000
PATIENCE = 10  # seconds, for a first answer. After one, an outage is waited out.


class Stream:
    def __init__(self, url: str, name: str, on_trouble: Callable[[str], None]) -> None:
        try:
            # In protocol 3, a server before 6.0 would quote the password in its refusal.
            self.client: Any = redis.from_url(url, socket_timeout=10, protocol=2)
            self.place = urlsplit(url).netloc.rpartition("@")[2] or "its socket"  # never the password
            self.client.connection_pool.make_connection()  # which tries the URL's options, without connecting
        except (ValueError, TypeError, redis.RedisError):
            raise TidecastError("paper.redis is no Redis URL. Write it as redis://localhost:6379.") from None
        for option in sorted(RESHAPING & parse_qs(urlsplit(url).query).keys()):
            raise TidecastError(f"paper.redis sets {option}, which changes the replies. Take it out of the URL.")
        self.name, self.on_trouble, self.reached = name, on_trouble, False
        self.reread_after: bytes | None = b"0"  # what was delivered and never acknowledged comes first

    def persist(self, request: Callable[[], Answer]) -> Answer:
        start = time.monotonic()
        while True:
            try:
                answer, self.reached = request(), True
                return answer
            except (redis.AuthenticationError, redis.ResponseError) as error:
                raise TidecastError(f"Redis at {self.place} refused: {error}") from None
            except redis.InvalidResponse:
                raise TidecastError(f"What answers at {self.place} is not Redis. Check the port.") from None
            except (redis.ConnectionError, redis.TimeoutError):
                if not self.reached and time.monotonic() > start + PATIENCE:
                    raise TidecastError(f"Redis at {self.place} does not answer. Start it, or check the URL.") from None
                self.on_trouble(f"Redis at {self.place} does not answer. Trying again.")
                self.reread_after = b"0"
                time.sleep(0.2)

    def cursor(self) -> datetime | None:
        """The last bar published. It is written with that bar, and so is lost only if that is."""
        stored = self.persist(lambda: self.client.get(f"{self.name}:cursor"))
        try:
            return datetime.fromisoformat(stored.decode()) if stored else None
        except ValueError:
            raise TidecastError(f"Redis's {self.name}:cursor holds no time. Delete it, or rename the stream.") from None

    def publish(self, messages: Sequence[Message], symbols: int, cursor: datetime | None = None) -> None:
        """All or none. A retry may send them twice, which readers allow for."""
        entries, longest = [encode(message) for message in messages], max(3 * KEPT_BARS // max(symbols, 30), 2000)

        def send() -> None:
            with self.client.pipeline() as pipe:
                for entry in entries:
                    pipe.xadd(self.name, entry, maxlen=longest)
                if cursor:
                    pipe.set(f"{self.name}:cursor", cursor.isoformat())
                pipe.execute()

        self.persist(send)

    def read(self, group: str) -> list[tuple[bytes, Message | Bad]]:
        """Waits a moment for more. Each account has a group of its own."""

        def ask() -> Any:
            try:
                return self.client.xreadgroup(group, "trader", {self.name: self.reread_after or ">"}, BATCH, 200)
            except redis.ResponseError as error:
                if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                    raise
                self.client.xgroup_create(self.name, group, "0", mkstream=True)
                return ask()

        while True:
            reply = self.persist(ask)
            entries = reply[0][1] if reply else []
            if self.reread_after is None or entries:
                self.reread_after = self.reread_after and entries[-1][0]
                return [(key, decode(fields) if fields else Bad(reason="it was trimmed")) for key, fields in entries]
            self.reread_after = None

    def acknowledge(self, group: str, keys: Sequence[bytes]) -> None:
        if keys:
            self.persist(lambda: self.client.xack(self.name, group, *keys))
