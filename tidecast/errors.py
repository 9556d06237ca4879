"""The one exception that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TidecastError(Exception):
    """A mistake in the user's settings, data or code. The message names the place and the cure."""


@contextmanager
def needing(feature: str, *packages: str) -> Iterator[None]:
    """Around the import of packages that are not installed by default."""
    try:
        yield
    except ImportError:
        raise TidecastError(
            f"{feature} needs {' and '.join(packages)}. Run: pip install {' '.join(packages)}"
        ) from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The cure for a mistyped name."""
    known = sorted(set(choices))
    spelled = {choice.lower(): choice for choice in known}
    if close := get_close_matches(word.lower(), spelled, n=1):
        return f"Did you mean {spelled[close[0]]}?"
    return f"Choose from: {', '.join(known)}." if known else "Remove it."


def some(names: list[str], between: str = ", ") -> str:
    return between.join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
