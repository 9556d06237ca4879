"""Yan Dongmei and Li Bin: stock prediction with a generative adversarial network."""

from tidecast.analysis.comparison import MEASURES
from tidecast.analysis.findings import Claim, Findings, duels
from tidecast.models.contract import Model
from tidecast.workflows.model_choice import choose_model
from tidecast.workflows.papers.lab import Lab
from tidecast.workflows.papers.study import Protocol

INDEX = "000001.SH"
STOCKS = ["AAPL", "AMZN", "002049.SZ", "0700.HK", "600519.SH", "601318.SH"]
PLAIN = ["lstm", "gru", "cnn-lstm", "cnn-gru"]
L2, BATCH = 0.017, 64


def net(name: str, **settings: float) -> Model:
    model: Model = choose_model({"name": name, "window": 1, "hidden": 64, "loss": "mae", **settings}, [])
    return model


def run(lab: Lab) -> Findings:
    training = lab.training(full=(500, 3), quick=(40, 1), learning_rate=0.0001, batch_size=BATCH)
    protocol = Protocol("paper-18", "min-max", 0.25, "MAE", training)
    models = {name: net(name) for name in [*PLAIN, "gan"]} | {"sar-gan": net("sar-gan", l2=L2 / BATCH)}
    studies = {symbol: lab.study(protocol, symbol, "2009-01-01", "2020-12-31") for symbol in [INDEX, *STOCKS]}
    index, *stocks = (study.compare(symbol, models) for symbol, study in studies.items())
    on_index = [index.by(measure) for measure in MEASURES]
    on_stocks = [c.by(m) for c in stocks for m in MEASURES if (c.title, m) != ("600519.SH", "RMSE")]
    claims = [
        Claim("On the index, sar-gan beats gan", [d for c in on_index for d in duels(c, ["sar-gan"], ["gan"])]),
        Claim("On the index, gan beats the four plain nets", [d for c in on_index for d in duels(c, ["gan"], PLAIN)]),
        Claim(
            "sar-gan is best on every stock, except for RMSE on 600519",
            [d for c in on_stocks for d in duels(c, ["sar-gan"], models)],
        ),
    ]
    lab.notes.append(
        f"The paper does not say what its L2 of {L2} is weighed against. We read it against a batch's summed error, "
        "since against the mean error it flattens the generator to a constant."
    )
    readings = {
        "sar-gan": models["sar-gan"],
        "L2 against the mean": net("sar-gan", l2=L2),
        "no L2": net("sar-gan"),
        "no discriminator": net("sar-gan", l2=L2 / BATCH, adversarial=0),
    }
    ablations = [studies[INDEX].compare(f"{INDEX}, parts of sar-gan", readings)] if lab.ablations else []
    return Findings("the SAR-GAN paper", [index, *stocks, *ablations], claims, lab.notes)
