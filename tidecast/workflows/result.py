"""A finished run, and the folder that it is saved as."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tidecast.analysis.evaluation import Evaluation
from tidecast.analysis.report import framed, render_report
from tidecast.analysis.settings import Report
from tidecast.analysis.summary import explain
from tidecast.analysis.trials import Trials
from tidecast.workflows.config import Config
from tidecast.workflows.config_dump import dump_config
from tidecast.workflows.outputs import fill_folder

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Result:
    config: Config
    evaluation: Evaluation
    training_windows: int
    fits_trained: int
    fits_cached: int
    analyzers: dict[str, Any]  # what backtrader's found, by name

    @property
    def summary(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **self.evaluation.summary, "training_windows": self.training_windows}

    @property
    def explanation(self) -> dict[str, Any]:
        """The waterfall, and where the strategy breaks even."""
        return explain(self.evaluation)

    @property
    def verdict(self) -> str:
        return self.evaluation.verdict[0]

    @property
    def equity(self) -> pd.DataFrame:
        return self.evaluation.equity

    @property
    def fills(self) -> pd.DataFrame:
        return self.evaluation.fills

    @property
    def orders(self) -> pd.DataFrame:
        return self.evaluation.orders

    @property
    def events(self) -> pd.DataFrame:
        return self.evaluation.events

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        panel, scores = self.evaluation.panel, self.evaluation.scores
        days, columns = np.nonzero(~np.isnan(scores))
        symbols = pd.array(panel.symbols, "str").take(columns)
        return pd.DataFrame({"date": panel.dates[days], "symbol": symbols, "score": scores[days, columns]})

    def among(self, trials: Trials) -> Self:
        """The same run, judged as one of several that were tried. Its config keeps the count, for a rerun elsewhere."""
        config = replace(self.config, report=Report(trials=trials.variants if trials.variants > 1 else None))
        return replace(self, config=config, evaluation=replace(self.evaluation, trials=trials))

    def report(self) -> str:
        """The HTML page."""
        return render_report(self.evaluation, dump_config(self.config)[0])

    def __repr__(self) -> str:
        return f"<Result: {self.evaluation.verdict[1]}>"

    def _repr_html_(self) -> str:
        return framed(self.report())

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the run to a new or empty folder: all of it, or nothing."""
        return fill_folder(folder, self.write)

    def write(self, folder: Path) -> None:
        settings, frames = dump_config(self.config)
        texts = {"config.toml": settings, "report.html": render_report(self.evaluation, settings)}
        for name in ("summary", "explanation"):
            texts[f"{name}.json"] = json.dumps(getattr(self, name), indent=2, allow_nan=False) + "\n"
        for name, text in texts.items():
            (folder / name).write_text(text, "utf-8")
        if self.analyzers:
            (folder / "analyzers.json").write_text(json.dumps(self.analyzers, indent=2) + "\n", "utf-8")
        for name in ("equity", "fills", "orders", "events"):
            getattr(self, name).to_csv(folder / f"{name}.csv", index=False, float_format="%.15g")
        self.forecasts.to_parquet(folder / "forecasts.parquet", index=False)
        for name, frame in frames.items():
            (folder / name).parent.mkdir(parents=True)
            # Parquet cannot hold a column of mixed Python objects.
            frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "str")).to_parquet(folder / name)
