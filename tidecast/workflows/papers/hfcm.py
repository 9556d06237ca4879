"""Wang Yuhan, Zhang Yameng and Wei Guoliang: BP networks and high-order fuzzy cognitive maps."""

from dataclasses import replace
from itertools import pairwise

from tidecast.analysis.comparison import Comparison
from tidecast.analysis.findings import Claim, Duel, Findings
from tidecast.workflows.model_choice import choose_model
from tidecast.workflows.papers.lab import Lab
from tidecast.workflows.papers.study import Protocol

# What the corrector is said to take off the map's MAE and RMSE.
CUTS = {
    "SPX": (0.292, 0.246),
    "RUT": (0.128, 0.015),
    "N225": (0.232, 0.201),
    "HSI": (0.008, 0.006),
    "DJI": (0.246, 0.175),
}
MEASURES = ["MAE", "RMSE"]
MAP = {"scaler": "min-max", "activation": "sigmoid", "iterations": 1000}
BEST_FIRST = {"bpnn-hfcm": MAP | {"share": 50 / 90}, "hfcm": MAP, "bpnn": {}, "fcm": MAP}
LEAK, CAUSAL = "the paper's scaling (a leak)", "causal scaling"


def run(lab: Lab) -> Findings:
    protocol = Protocol("paper-4", "whole-series", 0.1, "MAE", lab.training(full=(500, 10), quick=(100, 3)))
    models = {name: choose_model({"name": name, **settings}, []) for name, settings in BEST_FIRST.items()}
    studies = {symbol: lab.study(protocol, symbol, "2010-01-04", "2020-10-22") for symbol in CUTS}
    causal = replace(protocol, scaling="headroom")
    by_scaling = {
        scaling: [replace(study, protocol=way).compare(f"{s}, {scaling}", models) for s, study in studies.items()]
        for scaling, way in ((LEAK, protocol), (CAUSAL, causal))
    }
    lab.notes.append(
        "The paper scales by the whole series, which tells its models the test period's range. The causal scaling "
        "puts the training range in the middle half, since a map cannot forecast beyond its own."
    )
    comparisons = [comparison for part in by_scaling.values() for comparison in part]
    judged = [claim for scaling, part in by_scaling.items() for claim in claims(part, scaling)]
    return Findings("the HFCM paper", comparisons, judged, lab.notes)


def claims(indices: list[Comparison], scaling: str) -> list[Claim]:
    order = [
        Claim(
            f"{better} beats {worse} with p < 0.05, under {scaling}",
            [Duel(index.by(measure), better, worse) for index in indices for measure in MEASURES],
            needs_significance=True,
        )
        for better, worse in pairwise(BEST_FIRST)
    ]
    cuts = [
        Duel(index.by(measure), "bpnn-hfcm", "hfcm", cut)
        for index, claimed in zip(indices, CUTS.values(), strict=True)
        for measure, cut in zip(MEASURES, claimed, strict=True)
    ]
    return [*order, Claim(f"The corrector cuts the map's errors by as much as reported, under {scaling}", cuts)]
