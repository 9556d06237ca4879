import pandas as pd
import pytest
from helpers import FILL, NAN, A, bars, both_loops, rows, table, trade

from tidecast import LongShort, TidecastError


@both_loops
def test_a_short_pays_for_each_night_and_for_the_dividend(loop):
    frame = bars([10, 10, 9, 8], "KO", "2024-01-04")
    data = {"actions": table("date symbol cash", ("2024-01-08", "KO", 1))}
    result = trade(frame, {"KO": [-0.5, NAN, 0]}, loop, "plain", data=data, shorting=True, borrow_fee=0.0365)
    assert rows(result.fills, FILL) == [("sell", 500, 10), ("buy", 500, 8)]
    assert rows(result.events, "event cash") == [("borrow-fee", -1.5), ("distribution", -500), ("borrow-fee", -0.45)]
    assert (result.summary["final_equity"], result.summary["costs"]) == (10_498.05, 1.95)


@both_loops
@pytest.mark.parametrize(("cap", "shares"), [(1, 1000), (1.5, 1500)])
def test_the_leverage_cap_cuts_a_short_sale(loop, cap, shares):
    result = trade(bars([10, 10], "X_1"), {"X_1": [-3]}, loop, shorting=True, max_leverage=cap)
    assert (result.fills["quantity"].tolist(), result.orders["reason"].tolist()) == (
        [shares],
        ["over the leverage cap"],
    )


def test_a_short_sale_is_cut_to_the_cap_when_cash_is_under_the_minimum_commission():
    # The purchase leaves 2. After both commissions equity is 9,990, and twice that less 9,993 is 9,987.
    frame, scores = pd.concat([bars([1] * 3, "X_1"), bars([1] * 3, "X_2")]), {"X_1": [0.9993], "X_2": [NAN, -3]}
    result = trade(frame, scores, shorting=True, max_leverage=2, min_commission=5)
    assert rows(result.fills, FILL) == [("buy", 9993, 1), ("sell", 9987, 1)]


@both_loops
def test_a_margin_call_brings_the_account_back_to_its_cap(loop):
    # At 14, equity is 6,000 against 14,000 owed: 572 shares must go to leave at most 6,000.
    result = trade(bars([10, 10, 13, 14], "X_1"), {"X_1": [-1]}, loop, shorting=True, borrow_fee=0)
    assert rows(result.fills, FILL) == [("sell", 1000, 10), ("buy", 572, 14)]
    assert result.orders["type"].tolist() == ["market", "margin-call"]


@both_loops
def test_a_ruined_account_is_closed_and_still_reported(loop):
    result = trade(bars([10, 10, 25, 20], "X_1"), {"X_1": [-1, NAN, NAN]}, loop, shorting=True, borrow_fee=0)
    assert result.equity["equity"].tolist() == [10_000, 10_000, -5000, -5000]
    assert (result.summary["total_return"], result.summary["annual_return"]) == (-1.5, -1)
    assert "Margin calls: 1" in result.report()


def test_a_shares_could_not_be_shorted_before_2010():
    result = trade(bars([10] * 3, start="2010-03-29"), {A: [-0.5, -0.5]}, shorting=True)
    assert result.orders["reason"].tolist() == ["the market did not allow short selling", ""]


def test_long_short_turns_round_within_its_cap():
    frame = pd.concat([bars([10] * 3, name) for name in ("A_1", "B_1", "C_1")])
    scores = {"A_1": [3, 1], "B_1": [2, 2], "C_1": [1, 3]}
    result = trade(frame, scores, LongShort(k=1), shorting=True, borrow_fee=0)
    assert sorted(rows(result.fills[2:], "symbol side quantity")) == [("A_1", "sell", 1000), ("C_1", "buy", 1000)]
    with pytest.raises(TidecastError, match=r"account\.shorting = true"):
        trade(frame, scores, LongShort(k=1))
