"""Users' scikit-learn estimators and torch modules, as models."""

import copy
import inspect
import sys
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from tidecast.errors import TidecastError
from tidecast.fingerprints import fingerprint
from tidecast.market.rules import Floats
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.nets.net import Net
from tidecast.models.settings import Training

MAX_FLAT_NUMBERS = 500_000_000
SIZES = {
    "features": [
        "features",
        "n_features",
        "num_features",
        "in_features",
        "input_size",
        "input_dim",
        "n_inputs",
        "d_in",
    ],
    "window": ["window", "window_size", "seq_len", "sequence_length", "lookback", "steps", "n_steps", "time_steps"],
}
LIBRARIES = {"sklearn", "xgboost", "lightgbm", "collections"}  # whose classes a stored estimator may be made of


class PlugIn(Model):
    """`maker` is a class, a function or a ready object, and `parameters` are what it takes."""

    maker: Any
    parameters: dict[str, Any] = Field(default_factory=dict)

    @cached_property
    def code(self) -> str:
        return fingerprint((self.maker, self.parameters), self.maker)

    def is_built_in(self) -> bool:
        return False

    def identity(self) -> object:
        return self.model_dump(exclude={"features", "maker", "parameters"}), self.code


class Estimator(PlugIn):
    """It sees the flattened window. A classifier learns rise or fall, and its score is the return that it expects."""

    window: int = Field(5, ge=1, le=1000)

    def make(self) -> Any:
        """Of a ready one only the settings count: if it is fitted, it has seen data that we know nothing of."""
        if inspect.isclass(self.maker):
            return self.maker(**self.parameters)
        if not hasattr(self.maker, "fit"):
            made = self.maker(**self.parameters)
            return afresh(made) if hasattr(made, "get_params") else made
        estimator = afresh(self.maker)
        return estimator.set_params(**self.parameters) if self.parameters else estimator

    def unset_seeds(self, estimator: Any) -> list[str]:
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        return [key for key, value in settings.items() if key.endswith("random_state") and value is None]

    def takes_seed(self) -> bool:
        return bool(self.unset_seeds(self.make()))

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        from sklearn.base import is_classifier

        windows, labels, estimator = examples.windows, examples.labels, self.make()
        if len(windows) * windows.length * windows.width > MAX_FLAT_NUMBERS:
            raise TidecastError(f"The flattened windows are over {MAX_FLAT_NUMBERS:,} numbers. Lower model.window.")
        if seeds := self.unset_seeds(estimator):
            estimator.set_params(**dict.fromkeys(seeds, seed))
        if not (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)):
            estimator.fit(windows.flat(), labels)
            return Fit({"estimator": self.pack(estimator)})
        rises = labels > 0 if examples.rises is None else examples.rises
        if rises.all() or not rises.any():
            return Fit()
        estimator.fit(windows.flat(), rises.astype(int))
        return Fit(
            {"estimator": self.pack(estimator), "means": np.array([labels[~rises].mean(), labels[rises].mean()])}
        )

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        if not weights:
            return np.zeros(len(windows))
        estimator, size = self.unpack(weights["estimator"]), 256
        chances = "means" in weights and hasattr(estimator, "predict_proba")
        # Batches of one length, so that a row's sums do not hang on how many rows follow it.
        padded = windows[np.minimum(np.arange(len(windows) + -len(windows) % size), len(windows) - 1)]
        batches = (padded[first : first + size].flat() for first in range(0, len(padded), size))
        found = np.concatenate(
            [estimator.predict_proba(x)[:, 1] if chances else np.ravel(estimator.predict(x)) for x in batches],
            dtype=float,
        )
        fall, rise = weights.get("means", (0, 1))
        return np.asarray(fall + (rise - fall) * found[: len(windows)])

    def pack(self, estimator: Any) -> Any:
        """With skops, which unlike pickle runs no code from the file. What it cannot hold lives only for this run."""
        import skops.io

        try:
            packed = np.frombuffer(skops.io.dumps(estimator), np.uint8)
            self.unpack(packed)
        except Exception:
            packed = np.empty(1, object)
            packed[0] = estimator
        return packed

    def unpack(self, packed: Any) -> Any:
        if packed.dtype == object:
            return packed[0]
        import skops.io

        homes = LIBRARIES | {
            kind.__module__.partition(".")[0] for kind in (type(self.make()), self.maker) if hasattr(kind, "__module__")
        }
        found = (name.rpartition(".") for name in skops.io.get_untrusted_types(data=packed.tobytes()))
        trusted = [
            f"{module}.{name}"
            for module, _, name in found
            if module.partition(".")[0] in homes
            and getattr(getattr(sys.modules.get(module), name, None), "__module__", None) == module
        ]
        return skops.io.loads(packed.tobytes(), trusted)


def afresh(estimator: Any) -> Any:
    from sklearn.base import clone
    from sklearn.frozen import FrozenEstimator

    if not hasattr(estimator, "get_params"):
        raise TidecastError(
            f"This {type(estimator).__name__} cannot be made afresh, and may have learnt from the test period. "
            "Give its class, or a function that builds one, in place of the object."
        )
    if any(isinstance(part, FrozenEstimator) for part in (estimator, *estimator.get_params().values())):
        raise TidecastError("A FrozenEstimator may have learnt from the test period. Give the estimator inside it.")
    return clone(estimator)


class TorchModule(PlugIn, Net):
    """Its constructor is given the number of features and the window, by their usual names or in that order."""

    replays: ClassVar[bool] = False  # it may branch on its data

    def module(self, features: int) -> Any:
        import torch

        if isinstance(self.maker, torch.nn.Module):
            # A trained one has seen data that we know nothing of.
            module = copy.deepcopy(self.maker)
            for layer in module.modules():
                if reset := getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None)):
                    reset()
                elif list(layer.parameters(recurse=False)):
                    raise TidecastError(
                        f"The weights of {type(layer).__name__} cannot be drawn afresh, and may have learnt from the "
                        "test period. Give the class in place of the object, or add a reset_parameters method."
                    )
        else:
            module = self.maker(**self.sizes(features), **self.parameters)
        with torch.no_grad():
            output = module.eval()(torch.zeros(2, self.window, features))  # which also sizes any lazy layer
        if not isinstance(output, torch.Tensor) or output.shape not in ((2,), (2, 1)):
            found = tuple(output.shape) if isinstance(output, torch.Tensor) else f"a {type(output).__name__}"
            raise TidecastError(
                f"Given 2 windows, as (2, {self.window}, {features}), it returned {found}. "
                "Return (batch,) or (batch, 1)."
            )
        return module.train()

    def sizes(self, features: int) -> dict[str, int]:
        values, sizes = {"features": features, "window": self.window}, {}
        open_ones = {
            name: p for name, p in inspect.signature(self.maker).parameters.items() if name not in self.parameters
        }
        for size, names in SIZES.items():
            for name in open_ones.keys() & names:
                sizes[name] = values[size]
            if open_ones.keys() & names:
                del values[size]
        unnamed = [
            name
            for name, p in open_ones.items()
            if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD and name not in sizes
        ]
        if unnamed and "features" in values:
            sizes[unnamed[0]] = features
        return sizes


def kind_of(maker: Any) -> type[Model]:
    """Which route a user's class, function or object takes."""
    if inspect.isclass(maker) and issubclass(maker, Model):
        return maker
    torch = sys.modules.get("torch")
    if torch and issubclass(maker if inspect.isclass(maker) else type(maker), torch.nn.Module):
        return TorchModule
    if hasattr(maker, "fit") and hasattr(maker, "predict"):
        return Estimator
    if inspect.isfunction(maker):
        # Only a module is told its sizes.
        signature = inspect.signature(maker).parameters
        sized = any(p.default is p.empty or name in SIZES["features"] for name, p in signature.items())
        return TorchModule if sized else kind_of(type(maker()))
    raise TidecastError(
        f"{maker!r} is not a model. Give a scikit-learn estimator, a torch.nn.Module "
        "or a class derived from tidecast.Model."
    )
