"""From the [model] section to a model, built in or the user's, and back."""

import inspect
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from tidecast.errors import TidecastError
from tidecast.feeds.settings import Source
from tidecast.models.adversarial import Gan, SarGan
from tidecast.models.baselines import Naive, Reversal
from tidecast.models.boosting import XGBoost
from tidecast.models.cognitive_maps import BpnnHfcm, Fcm, Hfcm
from tidecast.models.contract import Model
from tidecast.models.ensemble import Ensemble
from tidecast.models.feedforward import Bpnn, Cnn, Mlp
from tidecast.models.plugins import PlugIn, kind_of
from tidecast.models.recurrent import (
    CnnGru,
    CnnLstm,
    Gru,
    GruAttention,
    Lstm,
    LstmAttention,
    Rnn,
    RnnAttention,
    SvmLstm,
)
from tidecast.models.ridge import Ridge
from tidecast.section import Section
from tidecast.usercode import describe_failure, is_import_path, is_reference, load_class, reference_to
from tidecast.workflows.choices import SettingError, by_name, check_keys, choose, parse, without_leftovers

ENTRY_POINTS = "tidecast.models"
SHARED = ["window", "features", "select", "scaler", "label", "label_horizon"]


class Scores(Section):
    """In place of a model: forecasts made elsewhere."""

    name: Literal["scores"] = "scores"
    path: Source = Field(description="the file of forecasts")


class Saved(Section):
    """A model that `tidecast train` saved. It forecasts only after its last training date."""

    name: Literal["saved"] = "saved"
    path: str | Path = Field(description="the file that `tidecast train` wrote")
    trust: bool = Field(False, description="whether it may run the plug-ins that it names")


# The first is the default.
MODELS: Mapping[str, type[Section]] = by_name(
    *(GruAttention, LstmAttention, RnnAttention, Gru, Lstm, Rnn, CnnLstm, CnnGru, Mlp, Cnn, Gan, SarGan, SvmLstm),
    *(Fcm, Hfcm, Bpnn, BpnnHfcm, XGBoost, Ridge, Reversal, Naive, Ensemble, Scores, Saved),
)


def registered() -> dict[str, str]:
    """The import path of each model that an installed package offers."""
    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS) if point.name not in MODELS}


def as_section(model: Any) -> dict[str, Any]:
    """From any way of giving a model in Python. Its values may still be objects."""
    if isinstance(model, Mapping):
        return dict(model)
    if not isinstance(model, Section):
        return {"name": model}
    values = {key: getattr(model, key) for key in type(model).model_fields}
    if isinstance(model, PlugIn):
        del values["maker"], values["parameters"]
        return values | model.parameters | {"name": model.maker}
    if isinstance(model, Ensemble):
        return {"name": model.name, "members": [as_section(member) for member in model.members], "shares": model.shares}
    return values if type(model) in MODELS.values() else values | {"name": type(model)}


def choose_model(values: dict[str, Any], notes: list[str]) -> Any:
    name = values.get("name", next(iter(MODELS)))
    if isinstance(name, str) and name == "ensemble":
        return choose_ensemble(values, notes)
    if isinstance(name, Section):
        return choose_model(as_section(name) | {key: values[key] for key in values if key != "name"}, notes)
    path = registered().get(name, name) if isinstance(name, str) and name not in MODELS else name
    if isinstance(path, str) and not (is_reference(path) or is_import_path(path)):
        return choose("model", MODELS, values, notes)
    maker = load_class(path) if isinstance(path, str) else path
    if isinstance(maker, Model):
        return choose_model({**values, "name": maker}, notes)
    try:
        kind = kind_of(maker)
    except Exception as error:
        raise TidecastError(f"model.name: {describe_failure(error)}") from error
    title = name if isinstance(name, str) else reference_to(maker)
    ours = [key for key in kind.model_fields if key not in ("maker", "parameters")]
    theirs = parameters_of(maker) if issubclass(kind, PlugIn) else []
    values = without_leftovers("model", MODELS, values, ours + theirs, notes)
    check_keys("model", values, ours + theirs)
    if not issubclass(kind, PlugIn):
        return parse("model", kind, {key: values[key] for key in values if key != "name"}).model_copy(
            update={"name": title}
        )
    # The module's own `loss` or `l2` is not ours; the window and the features always are.
    parameters = {key: value for key, value in values.items() if key in theirs and key not in ("name", *SHARED)}
    settings = {key: value for key, value in values.items() if key not in parameters}
    return parse("model", kind, settings | {"name": title, "maker": maker, "parameters": parameters})


def parameters_of(maker: Any) -> list[str]:
    if not (inspect.isclass(maker) or inspect.isfunction(maker)):
        return list(maker.get_params()) if hasattr(maker, "get_params") else []
    signature = inspect.signature(maker).parameters
    named = [name for name, p in signature.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(named) < len(signature) and hasattr(maker, "get_params"):
        return [*named, *parameters_of(maker())]  # xgboost passes its settings on as **kwargs
    return named


def choose_ensemble(values: dict[str, Any], notes: list[str]) -> Ensemble:
    """A setting that every model has goes to the members that do not state it."""
    shared = {key: value for key, value in values.items() if key in SHARED}
    given = values.get("members", [member.name for member in Ensemble.model_validate({}).members])
    if not isinstance(given, list | tuple):
        raise SettingError("model", "members", 'is a list, such as ["ridge", { name = "gru", hidden = 20 }].')
    members = [choose_model(shared | as_section(member), notes) for member in given]
    if not all(isinstance(member, Model) for member in members):
        raise SettingError("model", "members", "cannot hold scores or a saved model. Name models that can be fitted.")
    own = {key: value for key, value in values.items() if key not in SHARED}
    ensemble: Ensemble = choose("model", MODELS, own | {"members": members}, notes)
    return ensemble


def written(model: Any) -> dict[str, Any]:
    """The section that gives this model again, with names in place of objects."""
    if isinstance(model, Ensemble):
        return as_section(model) | {"members": [written(member) for member in model.members]}
    values = as_section(model) | {"name": model.name}
    if isinstance(model, PlugIn) and not inspect.isclass(model.maker) and model.name == reference_to(model.maker):
        values = getattr(model.maker, "get_params", lambda deep: {})(deep=False) | values
    if "features" in values:
        sources = values["features"] if isinstance(values["features"], list) else [values["features"]]
        names = [source if isinstance(source, str) else reference_to(source) for source in sources]
        values["features"] = names if isinstance(values["features"], list) else names[0]
    return values
