"""One request, bounded in time and size. No message from here quotes the URL."""

import logging
import threading
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

import httpx

from tidecast.errors import TidecastError

T = TypeVar("T")

MAX_BYTES = 10 * 1024**2
MAX_REDIRECTS = 5
THREAD = "tidecast-news"
HEADERS = {"User-Agent": "Tidecast feed reader", "Accept-Encoding": "gzip"}
VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

# httpx logs each URL in full.
logging.getLogger("httpx").addFilter(lambda record: record.threadName != THREAD)


def within(seconds: float, job: Callable[[], T]) -> T:
    """A library's own timeout is for each read, so a trickle of bytes would outlast it."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(job())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name=THREAD, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise TidecastError(f"timeout: no whole answer in {seconds:g} s. If the feed is slow, raise news.timeout.")
    return outcome.result()


def download(url: str, validators: Mapping[str, str], seconds: float) -> tuple[bytes | None, dict[str, str]]:
    """The body, or None if it is unchanged; and the headers that will ask whether it has changed since."""
    # Closing the client ends a request that was given up on.
    with httpx.Client(headers={**HEADERS, **validators}, timeout=seconds + 1) as client:
        try:
            return within(seconds, lambda: follow(client, url, dict(validators)))
        except (httpx.HTTPError, httpx.InvalidURL, zlib.error) as error:
            raise TidecastError(
                f"the request failed ({type(error).__name__}). Check the URL and the network."
            ) from None


def follow(client: httpx.Client, url: str, validators: dict[str, str]) -> tuple[bytes | None, dict[str, str]]:
    """httpx would follow redirects itself, but reads their bodies without a limit."""
    request = client.build_request("GET", url)
    for _ in range(MAX_REDIRECTS + 1):
        response = client.send(request, stream=True)
        try:
            if response.next_request:
                request = response.next_request
            elif response.status_code == httpx.codes.NOT_MODIFIED:
                return None, validators
            elif response.is_success:
                told = {ask: response.headers.get(name, "") for name, ask in VALIDATORS.items()}
                return read_body(response), {ask: value for ask, value in told.items() if value and value.isascii()}
            else:
                status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
                raise TidecastError(f"HTTP {status.strip()}. Check the URL, or try later.")
        finally:
            response.close()
    raise TidecastError(f"more than {MAX_REDIRECTS} redirects. Check the URL.")


def read_body(response: httpx.Response) -> bytes:
    """httpx would unpack each chunk whole, to as much as a thousand times its size."""
    packed = response.headers.get("Content-Encoding", "").lower() in ("gzip", "deflate")
    body, unpacker = bytearray(), zlib.decompressobj(zlib.MAX_WBITS | 32)
    for chunk in response.iter_raw():
        body += unpacker.decompress(chunk, MAX_BYTES + 1 - len(body)) if packed else chunk
        if max(len(body), response.num_bytes_downloaded) > MAX_BYTES:
            raise TidecastError(f"too large: over {MAX_BYTES >> 20} MiB. Check that the URL is a feed's.")
    if packed and not unpacker.eof:
        raise TidecastError("the answer was cut short. Try later.")
    return bytes(body)
