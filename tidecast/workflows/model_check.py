"""The contract test, which every model that learns must pass."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tidecast.analysis.accuracy import rank_ic
from tidecast.errors import TidecastError
from tidecast.feeds.bars import load_bars
from tidecast.feeds.settings import Data
from tidecast.feeds.simulated import trending
from tidecast.market.panel import Panel
from tidecast.market.rules import Floats
from tidecast.models.contract import Model
from tidecast.models.dataset import columns_for
from tidecast.models.settings import Training
from tidecast.models.walkforward import walk_forward
from tidecast.workflows import saved
from tidecast.workflows.model_choice import Saved, as_section, choose_model

LEAST_IC = 0.15
SHORT = Training.model_validate({"refit": "never", "seeds": 1, "epochs": 3, "device": "cpu"})


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str


def check_model(model: Any, seed: int = 0) -> list[Check]:
    """`model` is anything that the [model] section takes. Columns of its own get random numbers."""
    chosen = choose_model(as_section(model), [])
    if not isinstance(chosen, Model):
        raise TidecastError(f"There is nothing to check in {chosen.name}. Name a model.")
    trial = Trial(chosen, seed)
    checks: dict[str, Callable[[], tuple[bool, str]]] = {
        "learns": trial.learns,
        "repeatable": trial.repeats,
        "causal": trial.is_causal,
        "many symbols": trial.takes_many,
        "saves and loads": trial.survives_saving,
    }
    found = []
    for name, check in checks.items():
        try:
            found.append(Check(name, *check()))
        except TidecastError as error:
            found.append(Check(name, False, str(error)))
    return found


class Trial:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.columns, random = model, columns_for(model), np.random.default_rng(seed)

        def bars(days: int, number: int) -> pd.DataFrame:
            frame = trending(seed + number, days, 0.3, f"TRIAL_{number}")
            return frame.assign(**{name: random.random(days) for name in self.columns if name not in frame})

        self.long, self.one = bars(1500, 0), bars(640, 1)
        self.many = pd.concat([self.one, bars(640, 2)[::2], bars(640, 3)[400:]])

    def panel(self, frame: pd.DataFrame) -> Panel:
        return load_bars(Data(bars=frame, columns=self.columns))

    def scores(self, frame: pd.DataFrame, training: Training = SHORT) -> Floats:
        forecasts = walk_forward(self.panel(frame), self.model, training, reuse=False)
        if np.isnan(forecasts.scores).all():
            raise TidecastError(f"There was no forecast: {'; '.join(forecasts.failures) or 'no whole window'}.")
        return forecasts.scores

    def learns(self) -> tuple[bool, str]:
        ic, _ = rank_ic(self.scores(self.long, Training.model_validate({})), self.panel(self.long).forward_returns(1))
        return (ic or 0) > LEAST_IC, f"rank IC {ic or 0:.3f} out of sample, where {LEAST_IC} is needed"

    def repeats(self) -> tuple[bool, str]:
        return same(self.scores(self.one), self.scores(self.one), "on a second run")

    def is_causal(self) -> tuple[bool, str]:
        later = self.one.index >= 590
        altered = self.one.assign(
            **{name: self.one[name].mask(later, 3 * self.one[name]) for name in ("open", "high", "low", "close")}
        )
        whole = self.scores(self.one)[:590]
        others = np.hstack([self.scores(altered)[:590], self.scores(self.one[~later])])
        return same(np.hstack([whole, whole]), others, "when later bars are altered or cut off")

    def takes_many(self) -> tuple[bool, str]:
        scores = self.scores(self.many)
        if np.isnan(scores[-2:]).all(axis=0).any():
            return False, "a symbol got no forecast"
        return same(scores, self.scores(self.many[::-1]), "for three symbols in either order")

    def survives_saving(self) -> tuple[bool, str]:
        trained, panel = (
            saved.fit_on_all(self.panel(self.one[:550]), self.model, SHORT, reuse=False),
            self.panel(self.one),
        )
        with tempfile.TemporaryDirectory() as folder:
            trained.save(path := Path(folder) / "model.safetensors")
            loaded = saved.load(Saved(path=path, trust=True), self.model)
        return same(trained.forecast(panel, SHORT).scores, loaded.forecast(panel, SHORT).scores, "from the file")


def same(first: Floats, second: Floats, when: str) -> tuple[bool, str]:
    equal = np.array_equal(first, second, equal_nan=True)
    return equal, f"{'the same' if equal else 'other'} forecasts {when}"
