"""The [account] section."""

from pydantic import Field

from tidecast.section import Section


class Account(Section):
    cash: float = Field(1_000_000.0, ge=1, le=1e12)
    commission: float = Field(0.00025, ge=0, le=0.1)
    min_commission: float = Field(5.0, ge=0, le=1e6)
    slippage: float = Field(0.0005, ge=0, le=0.1)
