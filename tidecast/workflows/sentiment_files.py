"""What the sentiment commands write: a model, and a file's texts with their scores."""

from pathlib import Path

import pandas as pd

from tidecast.analysis.spreadsheet import as_csv
from tidecast.feeds.texts import read_texts
from tidecast.models.sentiment import Scorer, builtin, load
from tidecast.models.sentiment.storage import as_bytes
from tidecast.workflows.outputs import check_absent, write_new


def save_model(scorer: Scorer, out: Path) -> None:
    write_new(out, lambda draft: draft.write_bytes(as_bytes(scorer)))


def score_file(file: Path, out: Path, model: Path | None) -> dict[str, int]:
    """Returns how many texts got each label. A row without a text gets neither score nor label."""
    check_absent(out)
    table, rows = read_texts(file)
    texts, scorer = table.text("text"), load(model) if model else builtin()
    scores = pd.Series(scorer.score(texts.tolist()), rows.index).where(texts.notna())

    names = [str(name) for name in rows.columns]
    for ours in ("score", "label"):
        theirs = f"given_{ours}"
        while theirs in names:
            theirs = f"given_{theirs}"
        names = [theirs if name.strip().lower() == ours else name for name in names]
    rows = rows.set_axis(names, axis=1).assign(score=scores, label=scorer.label(scores.to_numpy()))
    write_new(out, lambda draft: draft.write_bytes(as_csv(rows)))
    return dict(rows["label"][scores.notna()].value_counts())
