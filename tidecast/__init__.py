"""Tidecast: does this forecast make money?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidecast.errors import TidecastError as TidecastError
    from tidecast.workflows.backtest import backtest as backtest
    from tidecast.workflows.experiments.audit import audit as audit
    from tidecast.workflows.experiments.compare import compare as compare
    from tidecast.workflows.experiments.sweep import sweep as sweep

# Imported on first use, so that `tidecast --help` loads none of it.
_HOMES = {
    "backtest": "workflows.backtest",
    **{name: f"workflows.experiments.{name}" for name in ("compare", "sweep", "audit")},
    "paper_step": "workflows.paper.daily",
    "paper_run": "workflows.paper.live",
    "verify": "workflows.account.verify",
    "Result": "workflows.result",
    "TidecastError": "errors",
    "simulate": "feeds.simulated",
    "Data": "feeds.settings",
    "train": "workflows.train",
    "check_model": "workflows.model_check",
    "reproduce": "workflows.papers.run",
    **dict.fromkeys(["Model", "Fit", "Examples", "Windows"], "models.contract"),
    **dict.fromkeys(["Rnn", "Lstm", "Gru", "CnnLstm", "CnnGru", "SvmLstm"], "models.recurrent"),
    **dict.fromkeys(["RnnAttention", "LstmAttention", "GruAttention"], "models.recurrent"),
    **dict.fromkeys(["Mlp", "Cnn", "Bpnn"], "models.feedforward"),
    **dict.fromkeys(["Gan", "SarGan"], "models.adversarial"),
    **dict.fromkeys(["Fcm", "Hfcm", "BpnnHfcm"], "models.cognitive_maps"),
    **dict.fromkeys(["Naive", "Reversal"], "models.baselines"),
    "XGBoost": "models.boosting",
    "Ridge": "models.ridge",
    "Ensemble": "models.ensemble",
    **dict.fromkeys(["Scores", "Saved"], "workflows.model_choice"),
    "News": "workflows.choices",
    "Training": "models.settings",
    "Threshold": "strategies.threshold",
    "TopK": "strategies.top_k",
    "Weights": "strategies.weights",
    "LongShort": "strategies.long_short",
    "BuyAndHold": "strategies.buy_and_hold",
    "CostAware": "strategies.cost_aware",
    "HOLD": "strategies.contract",
    "Account": "engine.settings",
    "Rules": "engine.overrides",
    "Backtrader": "engine.cerebro.settings",
    "make_broker": "workflows.own_cerebro",
    "Broker": "engine.cerebro.broker",
    "Feed": "engine.cerebro.feed",
    "Targets": "engine.cerebro.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tidecast' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(f"tidecast.{_HOMES[name]}"), name))


def __dir__() -> list[str]:
    return __all__
