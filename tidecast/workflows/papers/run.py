"""Reproduces a paper."""

import os
from pathlib import Path

from tidecast.analysis.findings import Findings
from tidecast.errors import TidecastError, suggest
from tidecast.workflows.outputs import check_free, fill_folder
from tidecast.workflows.papers import attention, hfcm, sar_gan, svm_lstm
from tidecast.workflows.papers.lab import Lab

PAPERS = {"attention": attention.run, "sar-gan": sar_gan.run, "hfcm": hfcm.run, "svm-lstm": svm_lstm.run}
TRADING = (
    "Each mean forecast is traded long or flat from the next open, under its market's rules and the default costs. "
    "With this many forecasts, one in twenty passes a test by chance."
)


def reproduce(
    paper: str,
    data: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    quick: bool = False,
    ablations: bool = True,
    epochs: int | None = None,
    news: str | os.PathLike[str] | None = None,
) -> Findings:
    """`data` is a folder with a file for each of the paper's symbols; without it, they are downloaded."""
    if paper not in PAPERS:
        raise TidecastError(f"There is no paper {paper}. {suggest(paper, PAPERS)}")
    if out is not None:
        check_free(Path(out))
    folder, headlines = (None if path is None else Path(path) for path in (data, news))
    findings = PAPERS[paper](Lab(folder, quick, ablations, epochs, headlines, [TRADING]))
    if out is not None:
        fill_folder(out, findings.write)
    return findings
