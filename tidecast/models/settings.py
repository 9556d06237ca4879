"""The [training] section."""

from typing import Literal

from pydantic import Field

from tidecast.section import Day, Section

VALIDATION_SHARE = 0.2


class Training(Section):
    test_start: Day | None = Field(
        default=None,
        description="the first day to forecast; if left out, the start of the month two years after the first bar, 30"
        " days after it for intraday bars, or with scores the first score",
    )
    refit: Literal["never", "yearly", "quarterly", "monthly"] = Field(
        default="yearly", description="how often the model is fitted again"
    )
    horizon: int = Field(1, ge=1, le=250, description="bars in the return that is forecast and judged")
    seeds: int = Field(3, ge=1, le=100, description="networks in the ensemble")
    seed: int = Field(0, ge=0, lt=2**32, description="the first network's seed")
    epochs: int = Field(50, ge=1, le=100_000, description="passes over the training rows, at most")
    patience: int = Field(5, ge=0, description="epochs without gain before stopping; 0 never stops early")
    batch_size: int = Field(64, ge=1, le=65_536, description="rows in each step of training")
    learning_rate: float | None = Field(
        None,
        gt=0,
        le=10,
        description="Adam's; if left out 0.003, but 0.001 for mlp, cnn and the GANs, and 0.01 for bpnn",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto", description="where networks train; auto takes a CUDA card if there is one"
    )
    workers: int | None = Field(None, ge=1, le=1024, description="fits at a time; one on every core if left out")
    scheduler: str | None = Field(default=None, description="the address of a Dask cluster to fit on")
