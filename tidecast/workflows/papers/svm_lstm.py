"""Xu Li and others: an LSTM, moved by the sentiment of the news."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tidecast.analysis.comparison import Comparison, Entry
from tidecast.analysis.findings import Claim, Duel, Findings, Reached
from tidecast.feeds.news.load import load_headlines
from tidecast.market.headlines import Headlines
from tidecast.market.rules import SESSIONS
from tidecast.models.fusion import mood_of
from tidecast.workflows.choices import News
from tidecast.workflows.model_choice import choose_model
from tidecast.workflows.news_reading import score_headlines
from tidecast.workflows.papers.lab import Lab
from tidecast.workflows.papers.study import Protocol, Study
from tidecast.workflows.sentiment import learn_labels

STOCKS = ["601988.SH", "600050.SH", "600000.SH"]
MODELS: dict[str, dict[str, float]] = {"lstm": {"window": 5}, "xgboost": {"window": 5, "min_leaf": 1, "eta": 0.1}}
YUAN = 0.01
CUTS = {"RMSE": 0.075, "MAE": 0.064}
ACCURACY = 0.81
TIMELY, SAME_DAY = "news known in time", "same-day news (a leak)"


def run(lab: Lab) -> Findings:
    protocol = Protocol("paper-4", "standard", 10 / 11, "RMSE", lab.training((300, 5), (60, 1)), folds=10, gap=1)
    models = {name: choose_model({"name": name, **settings}, []) for name, settings in MODELS.items()}
    studies = [lab.study(protocol, symbol, "2020-08-30", "2021-10-27") for symbol in STOCKS]
    prices = [study.compare(symbol, models) for symbol, study in zip(STOCKS, studies, strict=True)]
    claims = [Claim("The LSTM beats XGBoost", [Duel(c.by(m), "lstm", "xgboost") for c in prices for m in CUTS])]
    if lab.news is None:
        lab.notes.append("The paper's headlines are not public. Give dated ones with --news to test its other claims.")
        return Findings("the SVM-LSTM paper", prices, claims, lab.notes)

    news = News(files=lab.news)
    fusions = [fused for study, c in zip(studies, prices, strict=True) if (fused := with_news(study, c, news))]
    for label in (SAME_DAY, TIMELY) if fusions else ():
        duels = [Duel(c.by(measure), label, "lstm", cut) for c in fusions for measure, cut in CUTS.items()]
        claims.append(Claim(f"Fusion with {label} cuts the RMSE by 7.5% and the MAE by 6.4%", duels))
    lab.notes.extend([f"{lab.news} has no headline on the three stocks in the test period."] * (not fusions))
    marks = learn_labels(lab.news, None, "built-in", "linear").marks
    found = (
        f"It agrees with its teacher, the built-in model, on {marks.accuracy:.1%} of {marks.texts:,} held-out "
        f"headlines. The commonest label has {marks.majority:.1%}. The two share a lexicon, so this says little of "
        "whether either is right."
    )
    claims.append(Reached("The SVM is 81% accurate", [], reached=marks.accuracy >= ACCURACY, found=found))
    return Findings("the SVM-LSTM paper", prices + fusions, claims, lab.notes)


def with_news(study: Study, prices: Comparison, news: News) -> Comparison | None:
    """Over the test days from the first headline to the last."""
    panel, bars = study.panel, study.dataset.days[study.tested]
    timely = load_headlines(news, panel.instruments, panel.market).table
    # As if each headline had been known when its day began.
    dawn = timely["published"].dt.tz_convert(SESSIONS[panel.market].zone).dt.normalize().dt.tz_convert("UTC")
    tables: dict[str, pd.DataFrame] = {TIMELY: timely, SAME_DAY: timely.assign(known_at=dawn)}
    moves = {}
    for label, table in tables.items():
        reading = score_headlines(Headlines(table), news, panel, study.protocol.training, [])
        moves[label] = YUAN * np.sign(mood_of(reading.table, panel).own[bars, 0])
    days = np.flatnonzero(~np.isnan(list(moves.values())).all(axis=0))
    if not len(days):
        return None
    span = slice(days[0], days[-1] + 1)
    plain, part = prices.entries["lstm"].forecasts[:, span], replace(study, part=span)
    fused = {label: plain + np.nan_to_num(move[span]) for label, move in moves.items()}
    comparison = part.judge(f"{prices.title}, with news on {len(days)} days", {"lstm": plain, TIMELY: fused[TIMELY]})
    return replace(comparison, entries=comparison.entries | {SAME_DAY: Entry(fused[SAME_DAY])})  # nobody could trade it
