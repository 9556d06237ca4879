"""Exact money. Cash is in whole ten-thousandths, shares in millionths, and rates in billionths."""

from tidecast.compiled import lean

UNIT = 10_000
CENT = UNIT // 100
SHARE = 1_000_000
BILLION = 10**9
MAX_UNITS = 10**18  # a ninth of what 64 bits hold


@lean
def worth(quantity: int, price: float) -> int:
    return round(quantity * price / (SHARE // UNIT))


@lean
def share_of(amount: int, rate: int, step: int, up: bool) -> int:
    """In whole steps, rounded half up or else up, and without overflow."""
    rounding = step * BILLION - 1 if up else step * BILLION // 2
    return (amount // BILLION * rate + (amount % BILLION * rate + rounding) // BILLION) // step * step
