"""Learning from what prices did after each headline."""

from itertools import pairwise

import numpy as np
import pandas as pd

from tidecast.market.headlines import MARKET_WIDE, DecideAt, Headlines, decision_moments, first_seen_by
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Fit, Rows
from tidecast.models.dataset import labels_of
from tidecast.models.schedule import first_test_date, plan_folds
from tidecast.models.sentiment.lexicon import shipped
from tidecast.models.sentiment.scorer import Scorer, fit
from tidecast.models.sentiment.storage import arrays_of, from_arrays
from tidecast.models.sentiment.svm import Kernel
from tidecast.models.settings import Training
from tidecast.progress import progress_bar

FEWEST_HEADLINES = 100
# Such labels are mostly noise, so the margin is soft, and rare features are left out.
C, LEAST = 0.05, 3


def outcomes(headlines: Headlines, panel: Panel, horizon: int, decide_at: DecideAt) -> pd.DataFrame:
    """By place in the table: the `text`, the `bar` that first sees it, its `label`, and the bar that `ends` its trade.

    The label is the sign of the tradable return beyond the mean of all symbols'. It is that mean's own sign for a
    market-wide headline, and where one symbol is the whole market.
    """
    returns = np.where(panel.traded, labels_of(panel, horizon), np.nan)
    market, counts = pd.DataFrame(returns).mean(axis=1).to_numpy(), np.isfinite(returns).sum(axis=1)
    beyond = np.column_stack([returns - np.where(counts > 1, market, 0)[:, None], market])

    table = headlines.table.reset_index(drop=True)
    bars = first_seen_by(table["known_at"], panel, decide_at)
    columns = pd.Index([*panel.symbols, MARKET_WIDE]).get_indexer(table["symbol"])
    usable = (columns >= 0) & (bars > 0) & (bars < len(panel.dates))  # the first bar also sees years-old news
    moves = beyond[bars[usable], columns[usable]]
    rows = table.loc[usable, ["text"]].assign(bar=bars[usable], ends=bars[usable] + 1 + horizon, label=np.sign(moves))
    return rows[np.abs(moves) > 1e-12].astype({"label": np.int8}).sort_values(["bar", "text", "label"])


def is_enough(known: pd.DataFrame) -> bool:
    return len(known) >= FEWEST_HEADLINES and bool(known["label"].nunique() == 2)


def fit_outcomes(known: pd.DataFrame, panel: Panel, kernel: Kernel) -> Scorer:
    texts, labels = known["text"].tolist(), known["label"].to_numpy()
    key = "returns", shipped(), kernel, texts, labels.tobytes()
    fits, _ = cache.fetch([key], lambda: [Fit(arrays_of(fit(texts, labels, kernel, C, LEAST)), 0)])
    until = pd.Timestamp(decision_moments(panel, "close")[known["ends"].max()], tz="UTC")
    return from_arrays(fits[0].weights, shipped(), kernel, 0.0, until)


def refit_bars(panel: Panel, training: Training) -> Rows:
    """Also those before the test starts, so that a model has scores to learn from which were made as its test's are."""
    whole = plan_folds(panel.dates, training.model_copy(update={"test_start": panel.days[0].item()}))
    test_start = np.searchsorted(panel.dates, np.datetime64(first_test_date(panel.dates, training)))
    return np.union1d([fold.first for fold in whole], [test_start, len(panel.dates)])


def walk_forward_scores(
    headlines: Headlines, panel: Panel, training: Training, decide_at: DecideAt, kernel: Kernel = "linear"
) -> Floats:
    """One for each row of the table. NaN before the first fit, and if no decision has yet seen the headline."""
    labelled, firsts = outcomes(headlines, panel, training.horizon, decide_at), refit_bars(panel, training)
    bars, scores = first_seen_by(headlines.table["known_at"], panel, decide_at), np.full(len(headlines.table), np.nan)
    with progress_bar("Fitting sentiment", len(firsts) - 1) as advance:
        for first, stop in pairwise(firsts):
            known, due = labelled[labelled["ends"] < first], (bars >= first) & (bars < stop)
            if due.any() and is_enough(known):
                scores[due] = fit_outcomes(known, panel, kernel).score(headlines.table["text"][due])
            advance()
    return scores
