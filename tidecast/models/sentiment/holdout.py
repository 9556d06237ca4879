"""Which labelled texts to test on, and how a model did on them."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tidecast.market.rules import Mask
from tidecast.models.sentiment.svm import Labels

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Marks:
    texts: int
    accuracy: float
    macro_f1: float
    majority: float  # the accuracy of always giving the test's commonest label

    @classmethod
    def of(cls, labels: Labels, given: Labels) -> Self:
        from sklearn.metrics import f1_score

        macro_f1 = f1_score(labels, given, labels=np.unique(labels), average="macro")
        commonest = np.unique(labels, return_counts=True)[1].max()
        return cls(len(labels), float(np.mean(labels == given)), float(macro_f1), float(commonest / len(labels)))


def gists(texts: pd.Series) -> pd.Series:
    """The same for copies, whatever their case, width, script, spaces and punctuation."""
    from opencc import OpenCC

    simplify = OpenCC("t2s").convert
    bare = (re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).lower()) for text in texts)
    return pd.Series([text if text.isascii() else simplify(text) for text in bare], texts.index, "str")


def without_copies(rows: pd.DataFrame) -> pd.DataFrame:
    """Keeps the earliest of each `gist`, unless its labels disagree."""
    agreed = rows[rows.groupby("gist")["label"].transform("nunique") == 1]
    return agreed.sort_values("day", kind="stable").drop_duplicates("gist")


def latest(days: pd.Series) -> Mask:
    """Whole days, and never the first."""
    return np.asarray((days >= days.quantile(1 - TEST_SHARE, interpolation="higher")) & (days > days.min()))


def at_random(labels: pd.Series) -> Mask:
    """The same share of each label."""
    return np.asarray(labels.index.isin(labels.groupby(labels).sample(frac=TEST_SHARE, random_state=0).index))
