"""Reproduces a paper."""

import os
from pathlib import Path

from tidecast.analysis.findings import Findings
from tidecast.errors import TidecastError, suggest
from tidecast.workflows.folders import check_free, fill_folder
from tidecast.workflows.papers import attention, hfcm, sar_gan
from tidecast.workflows.papers.lab import Lab

PAPERS = {"attention": attention.run, "sar-gan": sar_gan.run, "hfcm": hfcm.run}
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
) -> Findings:
    """`data` is a folder with a file for each of the paper's symbols; without it, they are downloaded."""
    if paper not in PAPERS:
        raise TidecastError(f"There is no paper {paper}. {suggest(paper, PAPERS)}")
    if out is not None:
        check_free(Path(out))
    findings = PAPERS[paper](Lab(None if data is None else Path(data), quick, ablations, epochs, [TRADING]))
    if out is not None:
        fill_folder(out, findings.write)
    return findings
