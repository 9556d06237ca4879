"""A trained model as one file: safetensors, with its settings and last training date as JSON."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from tidecast.errors import TidecastError
from tidecast.market.panel import Panel
from tidecast.models.contract import Model, Weights, found_under, named_under
from tidecast.models.fitting import failure_of, fitter_for
from tidecast.models.schedule import Fold
from tidecast.models.settings import Training
from tidecast.models.walkforward import Forecasts, combined, fit_folds
from tidecast.usercode import is_reference
from tidecast.workflows.config_dump import as_toml
from tidecast.workflows.model_choice import MODELS, Saved, choose_model, written
from tidecast.workflows.outputs import write_new

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Trained:
    model: Model
    horizon: int
    intraday: bool
    until: date
    weights: Weights  # under `part/seed/`

    def save(self, path: Path) -> None:
        if any(array.dtype == object for array in self.weights.values()):
            raise TidecastError(
                f"{self.model.name} holds something that only pickle could store, such as a lambda. Replace it."
            )
        about = {"format_version": FORMAT_VERSION, "trained_until": self.until.isoformat(), "horizon": self.horizon}
        about |= {"intraday": self.intraday, "model": as_toml(written(self.model))}
        about["checksum"] = checksum(about, self.weights)
        content = save(
            {name: np.array(array, order="C") for name, array in self.weights.items()},
            {"tidecast": json.dumps(about, default=str)},
        )
        write_new(path, lambda draft: draft.write_bytes(content))

    def forecast(self, panel: Panel, training: Training, since: int = 0) -> Forecasts:
        """From bar `since` on, and only after its last training date."""
        if training.test_start and training.test_start <= self.until:
            raise TidecastError(
                f"The model learnt from bars up to {self.until}. Set training.test_start after that, or leave it out."
            )
        if panel.days[-1] <= np.datetime64(self.until):
            raise TidecastError(
                f"The model learnt from bars up to {self.until}, and these end on {panel.days[-1]}. Give later ones."
            )
        if panel.intraday != self.intraday:
            raise TidecastError(
                "Either the model or the bars are intraday, but not both. Give bars like those it learnt from."
            )
        first = training.test_start or self.until + timedelta(days=1)
        start, parts = int(np.searchsorted(panel.days, np.datetime64(first))), []
        for number, (share, part) in enumerate(self.model.parts()):
            fitter, weights = fitter_for(panel, part, training), found_under(str(number), self.weights)
            rows = fitter.between(max(since, start), len(panel.days))
            seeds = sorted({name.partition("/")[0] for name in weights}, key=int) or ["0"]
            by_seed = np.full((len(seeds), *panel.close.shape), np.nan)
            for scores, seed in zip(by_seed, seeds, strict=True):
                scores[fitter.dataset.days[rows], fitter.dataset.columns[rows]] = fitter.predict(
                    found_under(seed, weights), rows
                )
            parts.append((share, Forecasts(by_seed)))
        return combined(parts)


def checksum(about: dict[str, Any], weights: Weights) -> str:
    """safetensors has none, and a damaged weight would forecast all the same."""
    digest = hashlib.sha256(json.dumps(about, default=str).encode())
    for name, array in sorted(weights.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def fit_on_all(panel: Panel, model: Model, training: Training, reuse: bool = True, end: int | None = None) -> Trained:
    """Or on the bars before bar `end`."""
    end = len(panel.dates) if end is None else end
    weights: Weights = {}
    for number, (_, part) in enumerate(model.parts()):
        fitter = fitter_for(panel, part, training)
        fits = {seed: fit.weights for _, seed, fit, _, _ in fit_folds(panel, fitter, [Fold(end, end)], reuse)}
        if all(map(failure_of, fits.values())):
            raise TidecastError(
                f"{part.name} {failure_of(fits[training.seed])} in training. Try a lower learning rate, or more data."
            )
        for seed, fit in fits.items():
            weights |= named_under(f"{number}/{seed}", fit)
    until = panel.days[end - 1] if end else panel.days[0] - 1
    return Trained(model, training.horizon, panel.intraday, until.item(), weights)


def load(saved: Saved, model: Model | None = None) -> Trained:
    """`model` saves looking it up by name, which one from a notebook has none of."""
    try:
        with safe_open(saved.path, "numpy") as stored:
            about, names = json.loads(stored.metadata()["tidecast"]), stored.keys()
            weights = {name: stored.get_tensor(name) for name in names}
        if about["format_version"] > FORMAT_VERSION:
            raise TidecastError(f"{saved.path} was saved by a later Tidecast. Upgrade to open it.")
        if about.pop("checksum") != checksum(about, weights):
            raise ValueError("it has been damaged or edited")
        code, details = (
            code_named_in(about["model"]),
            (about["horizon"], about["intraday"], date.fromisoformat(about["trained_until"])),
        )
    except (OSError, SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise TidecastError(
            f"{saved.path} cannot be read as a saved model ({error}). `tidecast train` writes one."
        ) from None
    if code and not saved.trust:
        raise TidecastError(f"{saved.path} would run {code[0]}. If you trust both, set model.trust = true.")
    return Trained(model or choose_model(about["model"], []), *details, weights)


def code_named_in(section: dict[str, Any]) -> list[str]:
    features = section.get("features", [])
    named = [str(source) for source in (features if isinstance(features, list) else [features]) if is_reference(source)]
    named += [] if section["name"] in MODELS else [section["name"]]
    return named + [name for member in section.get("members") or [] for name in code_named_in(member)]
