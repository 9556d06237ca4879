"""The model that needs no labels. It is fitted on first use, to the lexicon's terms and to invented headlines."""

from functools import cache

import numpy as np

from tidecast.models import cache as fit_cache
from tidecast.models.contract import Fit
from tidecast.models.sentiment.lexicon import ASSET, BURDEN, DATA, EVENT, MOVE, entries, lines_of, shipped, spellings
from tidecast.models.sentiment.scorer import BAND, NAMES, Scorer, fit
from tidecast.models.sentiment.storage import arrays_of, from_arrays

C = 0.05  # so few texts that their n-grams should only break the ties that the cues leave


def examples(headlines: str) -> tuple[list[str], list[int]]:
    """The headlines; and each clear term in a neutral one of its language, which is there again as it was."""
    texts, labels = [], []
    for line in lines_of(headlines):
        name, text = line.split("\t")
        texts.append(text)
        labels.append(NAMES.index(name) - 1)
    neutral = [text for text, label in zip(texts, labels, strict=True) if label == 0]
    frames = {english: [text for text in neutral if text.isascii() == english] for english in (False, True)}
    for number, (entry, role, value) in enumerate(entries(shipped())):
        if role in (EVENT, MOVE, ASSET, BURDEN) and abs(value) > 1:
            term = spellings(entry)[0]
            frame = frames[term.isascii()][number % len(frames[term.isascii()])]
            texts += [f"{frame}: {term}", frame]
            labels += [int(np.sign(value)), 0]
    return texts, labels


@cache
def builtin() -> Scorer:
    headlines = (DATA / "headlines.tsv").read_text("utf-8")

    def make() -> list[Fit]:
        texts, labels = examples(headlines)
        return [Fit(arrays_of(fit(texts, np.array(labels, np.int8), c=C)), 0)]

    fits, _ = fit_cache.fetch([("sentiment", shipped(), headlines)], make)
    return from_arrays(fits[0].weights, shipped(), "linear", BAND, None)
