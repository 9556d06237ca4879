"""The financial terms, and the role of each.

A heading such as `[event -3]` gives the role and value of the terms under it, which commas or lines part.
`(a|b)` stands for either, and `rise*` for an English word with its endings. A later entry outranks an earlier one.
"""

import re
from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path

DATA = Path(__file__).with_name("data")
ROLES = ["plain", "event", "move", "asset", "burden", "undo", "not", "minor", "but", "pause"]
PLAIN, EVENT, MOVE, ASSET, BURDEN, UNDO, NOT, MINOR, BUT, PAUSE = range(len(ROLES))
MAX_TERMS, MAX_ENTRY = 1_000_000, 200


def lines_of(text: str) -> list[str]:
    return [line for line in text.splitlines() if line and not line.startswith("#")]


@cache
def shipped() -> str:
    return "\n".join((DATA / f"lexicon-{language}.txt").read_text("utf-8") for language in ("zh", "en"))


def entries(lexicon: str) -> Iterator[tuple[str, int, int]]:
    """Each as it is written, with its role and value."""
    role, value = PLAIN, 0
    for line in lines_of(lexicon):
        if heading := re.fullmatch(r"\[(\w+) ?(-?\d)?\]", line):
            role, value = ROLES.index(heading[1]), int(heading[2] or 0)
        else:
            yield from ((entry.strip(), role, value) for entry in line.split(","))


def check(lexicon: str) -> None:
    """One from a file may be malformed, or stand for more terms than memory holds."""
    total = 0
    for entry, _, _ in entries(lexicon):
        choices = re.findall(r"\(.*?\)|\*", entry[:MAX_ENTRY])
        total += prod(sum(6 ** one.count("*") for one in each.split("|")) for each in choices)
        if len(entry) > MAX_ENTRY or total > MAX_TERMS or re.search(r"\([^)]*\(", entry):
            raise ValueError("its lexicon is too large")


def terms(lexicon: str) -> dict[str, tuple[int, int]]:
    """A word that is written out outranks the same one made by an ending."""
    ranked = sorted(entries(lexicon), key=lambda entry: "*" not in entry[0])
    return {
        spelling: (role, value)
        for entry, role, value in ranked
        for term in spellings(entry)
        for spelling in (term, term.replace(" ", "-"))
    }


def spellings(entry: str) -> list[str]:
    """The plainest comes first."""
    if found := re.search(r"\((.*?)\)", entry):
        choices = found[1].split("|")
    elif found := re.search(r"([a-z]+)\*", entry):
        choices = inflections(found[1])
    else:
        return [entry]
    return [term for choice in choices for term in spellings(entry[: found.start()] + choice + entry[found.end() :])]


def inflections(word: str) -> list[str]:
    if word.endswith("e"):
        return [word, word + "s", word + "d", word[:-1] + "ing"]
    if re.search("[^aeiou]y$", word):
        return [word, word[:-1] + "ies", word[:-1] + "ied", word + "ing"]
    stems = [word, word + word[-1]] if re.search("[^aeiou][aeiou][bdglmnprt]$", word) else [word]
    plural = word + ("es" if word.endswith(("s", "x", "sh", "ch", "o")) else "s")
    return [word, plural, *(stem + ending for stem in stems for ending in ("ed", "ing"))]
