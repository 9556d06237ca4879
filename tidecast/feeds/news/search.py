"""Finds thousands of phrases in a long text at once."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

CHARACTERS = 0x110000


class Phrases:
    """A trie, walked from every place in the text together. A regex would try each phrase at each place."""

    def __init__(self, phrases: Sequence[str]) -> None:
        steps: dict[int, int] = {}  # from a node and a character to the next node; the root is 0
        ends = []
        for phrase in phrases:
            node = 0
            for character in phrase:
                node = steps.setdefault(node * CHARACTERS + ord(character), len(steps) + 1)
            ends.append(node)
        self.steps = pd.Index(list(steps), "int64")
        self.phrase_at = np.full(len(steps) + 1, -1)
        self.phrase_at[ends] = np.arange(len(phrases))
        self.lengths = np.array([len(phrase) for phrase in phrases], int)
        self.opens = np.zeros(CHARACTERS, bool)
        self.opens[[ord(phrase[0]) for phrase in phrases]] = True

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Each start and phrase number: from left to right, and at each start the longest first."""
        points = np.frombuffer(f"{text}\n".encode("utf-32-le"), np.uint32)
        starts = np.flatnonzero(self.opens[points])
        nodes, depth, found = np.zeros(len(starts), np.int64), 0, [np.zeros((2, 0), np.int64)]
        while len(starts):
            nodes = self.steps.get_indexer(nodes * CHARACTERS + points[starts + depth]).astype(np.int64) + 1
            starts, nodes, depth = starts[nodes > 0], nodes[nodes > 0], depth + 1
            found.append(np.array([starts, self.phrase_at[nodes]])[:, self.phrase_at[nodes] >= 0])
        starts, numbers = np.hstack(found)
        order = np.lexsort((-self.lengths[numbers], starts))
        return zip(starts[order].tolist(), numbers[order].tolist(), strict=True)
