"""Where a paper's prices come from, and how long its models train."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tidecast.errors import TidecastError
from tidecast.feeds.sources import expand
from tidecast.market.symbols import spelled
from tidecast.models.features import TURNOVER_COLUMNS
from tidecast.models.settings import Training
from tidecast.workflows.config_file import load_config
from tidecast.workflows.forecasting import downloaded, read_panel
from tidecast.workflows.papers.study import Protocol, Study

CASH = 10_000_000  # enough that whole lots of the dearest stock leave little idle
TENCENT_LOT = {"lot": 100}
A_HOLIDAY = np.timedelta64(10, "D")


@dataclass(frozen=True)
class Lab:
    folder: Path | None  # without one, prices are downloaded
    quick: bool
    ablations: bool
    epochs: int | None
    news: Path | None = None
    notes: list[str] = field(default_factory=list)

    def training(self, full: tuple[int, int], quick: tuple[int, int], **settings: Any) -> Training:
        """Each pair is the epochs and the runs."""
        epochs, runs = quick if self.quick else full
        epochs = self.epochs or epochs
        short = f" The full protocol has {full[0]:,} and {full[1]}." * ((epochs, runs) != full)
        self.notes.append(f"Epochs: {epochs:,}. Runs of each model, whose errors are averaged: {runs}.{short}")
        return Training(epochs=epochs, seeds=runs, patience=0, **settings)

    def study(self, protocol: Protocol, symbol: str, start: str, end: str) -> Study:
        data = {**self.source_of(symbol), "start": start, "end": end, "columns": TURNOVER_COLUMNS}
        rules = TENCENT_LOT if symbol == "0700.HK" else {}
        settings, _ = load_config({"data": data, "model": "naive", "account": {"cash": CASH}, "rules": rules})
        panel = read_panel(downloaded(settings, self.notes), None)
        if panel.intraday or len(panel.symbols) > 1:
            raise TidecastError(f"The file for {symbol} must hold its daily bars, and no others.")
        short = panel.days[0] > np.datetime64(start) + A_HOLIDAY or panel.days[-1] < np.datetime64(end) - A_HOLIDAY
        note = f"{symbol} runs from {panel.days[0]} to {panel.days[-1]}, and in the paper from {start} to {end}."
        self.notes.extend([note] * bool(short and note not in self.notes))
        return Study(protocol, settings, panel)

    def source_of(self, symbol: str) -> dict[str, Any]:
        if self.folder is None:
            return {"source": "yfinance", "symbols": [symbol]}
        for path, name in expand(self.folder):
            if spelled(name).lstrip("^").replace("GSPC", "SPX") == symbol:  # whichever vendor named it
                return {"bars": {symbol: path}}
        raise TidecastError(f"{self.folder} has no file for {symbol}. Add its daily bars as {symbol}.csv.")
