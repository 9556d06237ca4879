"""The [account] section."""

from typing import Annotated, Literal

from pydantic import Field

from tidecast.section import Section


class Account(Section):
    cash: float = Field(1_000_000.0, ge=0, le=1e12)
    holdings: dict[str, Annotated[float, Field(gt=0, le=1e11)]] = Field(default_factory=dict)  # shares, by symbol
    commission: float = Field(0.00025, ge=0, le=0.1)
    min_commission: float = Field(5.0, ge=0, le=1e6)
    slippage: float = Field(0.0005, ge=0, le=0.1)
    impact: float = Field(0.0, ge=0, le=0.5)
    volume_share: float | None = Field(None, gt=0, le=1)
    shorting: bool = False
    borrow_fee: float = Field(0.08, ge=0, le=10)
    max_leverage: float = Field(1.0, gt=0, le=10)
    delisting: Literal["cash-out", "write-off"] = "cash-out"
