"""Scoring against jieba, scikit-learn's TF-IDF and LinearSVC, with the same features and the same scores.

Give it a CSV or Parquet file of headlines; by default it joins the invented ones in pairs.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from tidecast.feeds.texts import read_texts
from tidecast.models.sentiment import builtin, cues, lexicon
from tidecast.models.sentiment.dictionary import HAN_RUN, dictionary_for, tokenizer_with
from tidecast.models.sentiment.features import TONE_SCALE
from tidecast.models.sentiment.hashing import encode
from tidecast.models.sentiment.scorer import BAND, C, fit, squash
from tidecast.models.sentiment.words import cut

TOKEN = re.compile(rf"{HAN_RUN.pattern}|(?:[^\W_\u4e00-\u9fd5\U00010000-\U0010ffff]|(?<=0)[.,](?=0))+|\S")


class Plain:
    """It is handed each text's cues ready made, which favours it."""

    def __init__(self, texts: list[str]) -> None:
        self.dictionary = dictionary_for(lexicon.shipped())
        self.folds = {code: int(folded) for code, folded in enumerate(self.dictionary.folds[:0x10000])}
        self.jieba = tokenizer_with([self.fold(term) for term in lexicon.terms(lexicon.shipped())])
        self.cues = {text: self.cues_in(text) for text in map(self.fold, texts)}
        self.blocks = [
            TfidfVectorizer(analyzer=self.words, sublinear_tf=True),
            TfidfVectorizer(analyzer="char", ngram_range=(1, 3), lowercase=False, sublinear_tf=True),
            TfidfVectorizer(analyzer=lambda text: self.cues[text][1], sublinear_tf=True, use_idf=False, norm=None),
        ]

    def fold(self, text: str) -> str:
        return " ".join(text.split()).translate(self.folds)

    def cues_in(self, text: str) -> tuple[list[str], list[str]]:
        codes = encode([text])[0].copy()
        found = cues.find(codes, cut(codes, self.dictionary), self.dictionary)
        cues.resolve(found)
        terms = [f"{text[c[cues.START] : c[cues.END]]}\n{c[cues.VALUE] > 0}" for c in found if c[cues.VALUE]]
        net = sum(map(cues.say, found))
        return terms, [str(net > 0)] * abs(net)

    def cut(self, text: str) -> list[str]:
        runs = TOKEN.findall(text)
        return [word for run in runs for word in (self.jieba.cut(run, HMM=False) if HAN_RUN.match(run) else [run])]

    def words(self, text: str) -> list[str]:
        words = self.cut(text)
        return [*words, *map(" ".join, pairwise(words)), *self.cues[text][0]]

    def rows(self, texts: list[str]):
        folded = [self.fold(text) for text in texts]
        words, characters, tone = (block.transform(folded) for block in self.blocks)
        return hstack([words, characters, TONE_SCALE * tone], "csr")

    def fit(self, texts: list[str], labels: np.ndarray) -> "Plain":
        for block in self.blocks:
            block.fit([self.fold(text) for text in texts])
        rows = self.rows(texts)
        self.svms = [LinearSVC(C=C, dual=True, random_state=0).fit(rows, labels == label) for label in (-1, 0, 1)]
        return self

    def score(self, texts: list[str]) -> np.ndarray:
        rows = self.rows(texts)
        margins = np.column_stack([svm.decision_function(rows) for svm in self.svms])
        return np.where(np.diff(rows.indptr) > 0, squash(margins, BAND), 0)


def timed(work, *arguments):
    start = time.perf_counter()
    answer = work(*arguments)
    return time.perf_counter() - start, answer


def race(name: str, texts: list[str]) -> None:
    known = texts[:5000]
    labels = builtin().classes(builtin().score(known))
    plain, ours = Plain(texts).fit(known, labels), fit(known, labels)
    (slow, theirs), (fast, scores) = timed(plain.score, texts), timed(ours.score, texts)
    assert np.allclose(scores, theirs, rtol=0, atol=1e-6)
    million, _ = timed(ours.score, (texts * (10**6 // len(texts) + 1))[: 10**6])
    print(
        f"{name}: plain {len(texts) / slow:,.0f} texts/s, ours {len(texts) / fast:,.0f}: {slow / fast:.1f}x; "
        f"the scores differ by up to {np.abs(scores - theirs).max():.0e}; a million take {million:.1f} s"
    )


def main() -> None:
    start = [sys.executable, "-c", "from tidecast.models.sentiment import builtin; builtin().score(['up'])"]
    for name in ("First", "Warm"):
        print(f"{name} start: {timed(subprocess.check_call, start)[0]:.1f} s")
    for path in sys.argv[1:]:
        race(path, read_texts(Path(path))[0].text("text").dropna().tolist())
    if not sys.argv[1:]:
        lines = [line.split("\t")[1] for line in lexicon.lines_of((lexicon.DATA / "headlines.tsv").read_text("utf-8"))]
        for name, english in (("Chinese", False), ("English", True)):
            pairs = np.random.default_rng(0).choice([line for line in lines if line.isascii() == english], (20_000, 2))
            race(name, [", ".join(pair) for pair in pairs])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TIDECAST_CACHE"]:
        main()
