"""Trains a sentiment model, tests it on texts that it has not seen, and saves it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from tidecast.errors import TidecastError
from tidecast.feeds.texts import read_examples
from tidecast.models.sentiment import Scorer
from tidecast.models.sentiment.holdout import Marks, at_random, gists, latest, without_copies
from tidecast.models.sentiment.scorer import fit
from tidecast.models.sentiment.svm import Kernel
from tidecast.models.sentiment.teacher import taught

DAY_ENDS_EVERYWHERE = pd.Timedelta(hours=36)  # after it starts in UTC


@dataclass(frozen=True)
class Lesson:
    scorer: Scorer
    learnt_from: int  # texts
    marks: Marks
    notes: list[str]


def learn_labels(file: Path, test: Path | None, teacher: str | None, kernel: Kernel) -> Lesson:
    """A test that the user chose stays unseen. One that we choose is learnt too, once it has been marked."""
    rows, notes = examples(file, teacher)
    if test or (rows["test"] == 1).any():
        held = examples(test, None)[0] if test else rows
        held = held[held["test"] == 1] if (held["test"] == 1).any() else held
        given = rows[rows["test"] != 1]
        known = everything = without_copies(given[~given["gist"].isin(held["gist"])])
        notes.append(f"Held out: {test or 'the rows that the split column marks as test'}.")
    else:
        given, everything = rows, without_copies(rows)
        dated = everything["day"].nunique() > 1
        chosen = latest(everything["day"]) if dated else at_random(everything["label"])
        known, held = everything[~chosen], everything[chosen]
        which = f"the texts from {held['day'].min():%Y-%m-%d} on" if dated else "a fifth of each label, at random"
        notes.append(f"Held out: {which}. The saved model then learnt from those too.")
    if held.empty or known.empty:
        raise TidecastError(f"{file} has too few different texts both to learn from and to test on. Give more.")
    if copies := len(given) - len(everything):
        notes.append(f"Copies, and texts whose copies disagree, left out: {copies:,}.")
    if teacher and not test:
        notes.append("The figures are agreement with the teacher, not with the truth.")

    scorer = learn(known, kernel)
    marks = Marks.of(held["label"].to_numpy(np.int8), scorer.classes(scorer.score(held["text"])))
    return Lesson(scorer if known is everything else learn(everything, kernel), len(everything), marks, notes)


def examples(file: Path, teacher: str | None) -> tuple[pd.DataFrame, list[str]]:
    rows = read_examples(file, labelled=not teacher)
    rows = rows.assign(gist=gists(rows["text"]))
    if teacher:
        distinct = rows.drop_duplicates("gist").set_index("gist")["text"]
        rows["label"] = rows["gist"].map(pd.Series(taught(distinct.tolist(), teacher), distinct.index))
    blank = int(rows["label"].isna().sum())
    return rows.dropna(subset="label"), [f"Texts without a label, left out: {blank:,}."] * bool(blank)


def learn(rows: pd.DataFrame, kernel: Kernel) -> Scorer:
    scorer, last = fit(rows["text"].tolist(), rows["label"].to_numpy(np.int8), kernel), rows["day"].max()
    return replace(scorer, learnt_until=None if pd.isna(last) else last.tz_localize("UTC") + DAY_ENDS_EVERYWHERE)
