"""Exact money. Cash and quantities are whole numbers of ten-thousandths; rates, of billionths."""

from tidecast.compiled import compiled

UNIT = 10_000
CENT = UNIT // 100
BILLION = 10**9
MAX_UNITS = 10**18  # a ninth of what 64 bits hold


@compiled()
def worth(quantity: int, price: float) -> int:
    return round(quantity * price)


@compiled()
def share_of(amount: int, rate: int) -> int:
    """Rounded down, and without overflow."""
    return amount // BILLION * rate + amount % BILLION * rate // BILLION


@compiled()
def round_half_up(amount: int, to: int) -> int:
    return (amount + to // 2) // to * to
