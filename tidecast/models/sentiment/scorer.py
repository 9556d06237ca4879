"""A fitted sentiment model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tidecast.errors import TidecastError
from tidecast.market.rules import Floats
from tidecast.models.sentiment.dictionary import dictionary_for
from tidecast.models.sentiment.features import BLOCK, SPAN, TIMES, TONE, Vocabulary, tidy
from tidecast.models.sentiment.hashing import encode
from tidecast.models.sentiment.lexicon import shipped
from tidecast.models.sentiment.svm import Kernel, Labels, Machine, fit_machine
from tidecast.models.sentiment.words import cut

NAMES = ["negative", "neutral", "positive"]
BAND = 0.2
C = 1.0


@dataclass(frozen=True)
class Scorer:
    vocabulary: Vocabulary
    machine: Machine
    band: float  # a score no further than this from 0 is neutral
    learnt_until: pd.Timestamp | None = None  # in UTC; None if its texts had no dates

    def score(self, texts: Iterable[str]) -> Floats:
        """0 for a text in which nothing is familiar."""
        return np.concatenate(
            [
                np.where(np.diff(rows.indptr) > 0, squash(self.machine.margins(rows), self.band), 0)
                for rows in self.vocabulary.batches(texts)
            ]
        )

    def classes(self, scores: Floats) -> Labels:
        return (np.greater(scores, self.band).astype(np.int8) - np.less(scores, -self.band)).astype(np.int8)

    def label(self, scores: Floats) -> NDArray[np.str_]:
        """Empty where there is no score."""
        return np.where(np.isnan(scores), "", np.array(NAMES)[self.classes(scores) + 1])

    def explain(self, text: str) -> list[tuple[str, float]]:
        """The text's words and phrases, each with how far it pushes towards positive. The strongest come first."""
        text, dictionary = tidy(text), dictionary_for(self.vocabulary.lexicon)
        row, columns, details = self.vocabulary.sight([text])
        columns, details = columns[columns >= 0], details[columns >= 0]
        pushes = (row.toarray()[0] * self.machine.slopes(row))[columns]
        pushes *= details[:, TIMES] / np.bincount(columns, details[:, TIMES])[columns]
        by_character = np.zeros(len(text))
        for push, (start, stop) in zip(pushes, details[:, SPAN], strict=True):
            by_character[start:stop] += push / (stop - start)

        opens = np.zeros(len(text), bool)
        opens[cut(dictionary.folds[encode([text])[0]], dictionary)[:, 0]] = True
        for start, stop in details[details[:, BLOCK] == TONE, SPAN]:
            opens[start + 1 : stop] = False  # a cue stays whole
        phrases: dict[str, float] = defaultdict(float)
        edges = [*np.flatnonzero(opens), len(text)]
        for start, stop in pairwise(edges):
            phrases[text[start:stop].strip()] += float(by_character[start:stop].sum())
        return sorted(((phrase, push) for phrase, push in phrases.items() if push), key=lambda each: -abs(each[1]))


def squash(margins: Floats, band: float) -> Floats:
    """Past the band if the positive or negative class wins, and the further the more it wins by."""
    bad, neither, good = margins.T
    lean = np.abs(good - bad)
    lead = np.minimum(np.maximum(good, bad) - neither, lean)
    inside = lean / np.maximum(lean - lead, 1e-12)
    return np.asarray(np.sign(good - bad) * np.where(lead > 0, band + (1 - band) * np.tanh(lead / 2), band * inside))


def fit(texts: list[str], labels: Labels, kernel: Kernel = "linear", c: float = C, least: int = 1) -> Scorer:
    """If no label is neutral, neither is any score but 0."""
    for label in (-1, 1):
        if label not in labels:
            raise TidecastError(f"None of the texts to learn from is {NAMES[label + 1]}. Give some of each kind.")
    vocabulary = Vocabulary.of(texts, shipped(), least)
    return Scorer(vocabulary, fit_machine(vocabulary.rows(texts), labels, kernel, c), BAND if 0 in labels else 0.0)
