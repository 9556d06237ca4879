"""Orders, and the journal of what became of them."""

from enum import IntEnum

from tidecast.engine.structs import record

BUY, SELL = 1, -1
NEVER = 2**62  # a bar or a time that does not come
OPEN, INSIDE, CLOSE, MISSED, ASLEEP = range(5)  # when in a bar an order is due


class Kind(IntEnum):
    MARKET = 0
    CLOSE = 1
    LIMIT = 2
    STOP = 3
    STOP_LIMIT = 4
    TRAILING = 5
    TRAILING_LIMIT = 6
    # Placed for the account, and only ever to reduce a position.
    STOP_LOSS = 7
    TRAILING_STOP = 8
    TAKE_PROFIT = 9
    MARGIN_CALL = 10
    # Not orders.
    REINVESTMENT = 11
    DISTRIBUTION = 12
    BORROW_FEE = 13
    CASH_OUT = 14
    WRITE_OFF = 15
    OPENING = 16  # a holding that the account began with
    CORRECTION = 17  # to the fill that the user really got


class Reason(IntEnum):
    FILLED = 0
    # The order can go on.
    NO_TRADE = 1
    LIMIT_UP = 2
    LIMIT_DOWN = 3
    VOLUME = 4
    T_PLUS_ONE = 5
    AMBIGUOUS = 6
    # It cannot.
    ODD_LOT = 7
    CASH = 8
    LEVERAGE = 9
    NOT_HELD = 10
    NO_BORROW = 11
    NOT_MEMBER = 12
    DELISTED = 13
    EXPIRED = 14
    CANCELLED = 15
    LINKED = 16
    REPLACED = 17


EXPLANATIONS = {
    Reason.FILLED: "",
    Reason.NO_TRADE: "suspended or not listed",
    Reason.LIMIT_UP: "at the upper price limit",
    Reason.LIMIT_DOWN: "at the lower price limit",
    Reason.VOLUME: "too large a share of the bar's volume",
    Reason.T_PLUS_ONE: "T+1: shares bought today sell tomorrow",
    Reason.AMBIGUOUS: "ambiguous bar: the worse outcome was taken",
    Reason.ODD_LOT: "only whole lots trade",
    Reason.CASH: "not enough cash",
    Reason.LEVERAGE: "over the leverage cap",
    Reason.NOT_HELD: "more than is held: no short selling",
    Reason.NO_BORROW: "the market did not allow short selling",
    Reason.NOT_MEMBER: "not in the index",
    Reason.DELISTED: "delisted",
    Reason.EXPIRED: "its price was not reached in time",
    Reason.CANCELLED: "cancelled by the strategy",
    Reason.LINKED: "a linked order filled or ended",
    Reason.REPLACED: "replaced by a later decision",
}

ORDER = record(
    id=int,
    placed=int,  # the bar after which it was
    column=int,
    kind=int,
    side=int,
    quantity=int,  # still to fill
    stop=float,  # NaN for none
    limit=float,  # likewise
    trail_amount=float,
    trail_share=float,
    limit_offset=float,  # the stop less the limit, which trails with it
    until=int,  # the last bar's time that it is good for, in seconds
    for_day=bool,
    lapses=bool,  # at the end of the day, unless some of it has filled
    parent=int,
    group=int,  # one cancels the others
    linked=bool,  # whether it has a parent, children or a group
    wakes=int,  # the first bar that it may fill on
    # What has become of it.
    triggered=bool,
    filled=int,
    value=int,
    commission=int,
    obstacle=int,  # the last one that the journal names
    done=bool,
    # Its plan for this bar.
    phase=int,
    turn=int,
    price=float,
    touched=bool,
    ambiguous=bool,
)

ENTRY = record(
    bar=int,
    order=int,
    column=int,
    kind=int,
    side=int,
    quantity=int,  # that the order still had to fill
    shares=int,  # the change in the position
    cash=int,  # and in cash, which arrives on bar `due`
    due=int,
    price=float,
    fees=int,
    tax=int,  # on dividends. On a sale it is part of the fees
    slippage=int,
    reason=int,
    done=bool,
    ambiguous=bool,
)
