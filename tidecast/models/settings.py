"""The [training] section."""

from typing import Literal

from pydantic import Field

from tidecast.section import Day, Section

VALIDATION_SHARE = 0.2


class Training(Section):
    test_start: Day | None = None
    refit: Literal["never", "yearly", "quarterly", "monthly"] = "yearly"
    horizon: int = Field(1, ge=1, le=250)
    seeds: int = Field(3, ge=1, le=100)
    seed: int = Field(0, ge=0, lt=2**32)
    epochs: int = Field(50, ge=1, le=100_000)
    patience: int = Field(5, ge=0)
    batch_size: int = Field(64, ge=1, le=65_536)
    learning_rate: float | None = Field(None, gt=0, le=10)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int | None = Field(None, ge=1, le=1024)
    scheduler: str | None = None  # the address of a Dask cluster
