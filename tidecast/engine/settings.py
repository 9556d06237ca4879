"""The [account] section."""

from typing import Annotated, Literal

from pydantic import Field

from tidecast.section import Section


class Account(Section):
    cash: float = Field(1_000_000.0, ge=0, le=1e12, description="at the start, in the market's currency")
    holdings: dict[str, Annotated[float, Field(gt=0, le=1e11)]] = Field(
        default_factory=dict, description="shares held at the start, by symbol"
    )
    commission: float = Field(0.00025, ge=0, le=0.1, description="a share of each fill's value")
    min_commission: float = Field(5.0, ge=0, le=1e6, description="the least commission on an order")
    slippage: float = Field(0.0005, ge=0, le=0.1, description="a fixed share of each fill's value")
    impact: float = Field(
        0.0,
        ge=0,
        le=0.5,
        description="a share of each fill's value, times the root of the fill's share of the bar's volume",
    )
    volume_share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="the most of a bar's volume that fills; if left out 0.1, with no limit for indices and under plain",
    )
    shorting: bool = Field(default=False, description="whether the account may sell short")
    borrow_fee: float = Field(0.08, ge=0, le=10, description="a year, on the value that is short")
    max_leverage: float = Field(1.0, gt=0, le=10, description="the most that long plus short may be, over equity")
    delisting: Literal["cash-out", "write-off"] = Field(
        default="cash-out", description="whether a delisted holding is paid its last close, or nothing"
    )
