"""Qiao Ruoyu: neural network models for stock prediction."""

from typing import Any

from tidecast.analysis.comparison import Comparison
from tidecast.analysis.findings import Claim, Findings, duels
from tidecast.models.contract import Model
from tidecast.workflows.model_choice import MODELS, choose_model
from tidecast.workflows.papers.lab import Lab
from tidecast.workflows.papers.study import Protocol, Study

CELLS = ["rnn", "lstm", "gru"]
ATTENTIVE = [f"{cell}-attention" for cell in CELLS]
RECURRENT = CELLS + ATTENTIVE
EIGHT = ["mlp", "cnn", *RECURRENT]


def net(name: str, **settings: Any) -> Model:
    """As in the paper, which gives recent bars no head start."""
    plain = {"recency": 0} if "recency" in MODELS[name].model_fields else {}
    model: Model = choose_model({"name": name, "loss": "rmse", **plain, **settings}, [])
    return model


def run(lab: Lab) -> Findings:
    training = lab.training(full=(2000, 3), quick=(40, 1), learning_rate=0.0007)
    study = lab.study(Protocol("paper-7", "standard", 121, "MAPE", training), "000001.SH", "1991-07-01", "2019-04-01")
    main = study.compare("Shanghai Composite", {name: net(name) for name in EIGHT})
    claims = [
        Claim("gru-attention is best", duels(main, ["gru-attention"], EIGHT)),
        Claim("mlp is worst", duels(main, EIGHT, ["mlp"])),
        Claim("Attention helps each cell", [d for cell in CELLS for d in duels(main, [f"{cell}-attention"], [cell])]),
        Claim("rnn is the worst recurrent net", duels(main, RECURRENT, ["rnn"])),
    ]
    comparisons, more = ablations(study) if lab.ablations else ([], [])
    return Findings("the attention paper", [main, *comparisons], claims + more, lab.notes)


def ablations(study: Study) -> tuple[list[Comparison], list[Claim]]:
    def vary(title: str, names: list[str], key: str, values: list[Any]) -> Comparison:
        models = {label: net(name, **{key: value}) for name in names for label, value in labelled(name, values)}
        return study.compare(title, models)

    def claim(text: str, comparison: Comparison, names: list[str], good: list[Any], bad: list[Any]) -> Claim:
        """For each net, the best of the good values beats every bad one."""
        sides = [[[label for label, _ in labelled(name, values)] for values in (good, bad)] for name in names]
        return Claim(text, [d for best, rest in sides for d in duels(comparison, [comparison.best(best)], rest)])

    width = vary("Width", RECURRENT, "hidden", [10, 30, 50, 100, 200])
    depth = vary("Recurrent layers", RECURRENT, "layers", [1, 2, 3, 4, 5])
    window = vary("Window", EIGHT, "window", [10, 20, 30, 40])
    blocks = vary("Extra CNN blocks", ["cnn"], "blocks", [0, 1, 2, 3, 4])
    square = vary("Square CNN kernels", ["cnn"], "square", [None, 2, 3, 4, 5])
    return [width, depth, window, blocks, square], [
        claim("Wider nets are worse", width, RECURRENT, [10], [30, 50, 100, 200]),
        claim("Without attention, 2 or 3 layers are best", depth, CELLS, [2, 3], [1, 4, 5]),
        claim("With attention, 1 or 2 layers are best", depth, ATTENTIVE, [1, 2], [3, 4, 5]),
        claim("Longer windows are worse", window, EIGHT, [10, 20], [30, 40]),
        claim("More CNN blocks are worse", blocks, ["cnn"], [0], [1, 2, 3, 4]),
        claim("Of the square kernels, 5 x 5 is best", square, ["cnn"], [5], [2, 3, 4]),
        Claim("Of the square kernels, 2 x 2 is worst", duels(square, ["cnn, 3", "cnn, 4", "cnn, 5"], ["cnn, 2"])),
        claim("Three paths beat every square kernel", square, ["cnn"], [None], [2, 3, 4, 5]),
    ]


def labelled(name: str, values: list[Any]) -> list[tuple[str, Any]]:
    return [(name if value is None else f"{name}, {value}", value) for value in values]
