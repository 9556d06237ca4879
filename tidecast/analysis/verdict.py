"""Whether the forecast makes money, as a word and as a sentence."""

from typing import Literal

from tidecast.analysis.accuracy import Accuracy
from tidecast.analysis.significance import Interval

Verdict = Literal["profitable", "skill-but-no-profit", "no-skill", "too-little-data"]

LEAST_DAYS = 60
LEAST_HORIZONS = 20
LEAST_CONFIDENCE = 0.95


def judge(
    accuracy: Accuracy,
    days: int,
    total_return: float,
    alpha: Interval | None,
    horizon: int,
    variants: int = 1,
    deflated: float | None = None,
    heeded: bool = True,
) -> tuple[Verdict, str]:
    """`deflated` is the deflated Sharpe ratio of alpha, as one of that many `variants`."""
    if accuracy.constant:
        return "no-skill", "No skill: the forecast never changes, so it says nothing about what comes next."
    for needed, found, unit in ((LEAST_DAYS, days, "days"), (LEAST_HORIZONS * horizon, accuracy.bars, "bars")):
        if found < needed:
            return "too-little-data", (
                f"Too little data to tell: a verdict needs forecasts and outcomes on {needed} {unit}, "
                f"and this run has {found}."
            )
    if accuracy.skill is None or accuracy.skill.low <= 0:
        gain = "its gain is no evidence of an edge" if total_return > 0 else "trading it made no money"
        return "no-skill", f"No skill: the forecast cannot be told from chance or is worse, and {gain}."
    if not heeded:
        return "skill-but-no-profit", "Skill but no profit: the forecast beats chance, but the strategy never read it."
    if total_return <= 0:
        return (
            "skill-but-no-profit",
            "Skill but no profit: the forecast beats chance, but trading it made no money after costs.",
        )
    if alpha is None or alpha.low <= 0:
        return "skill-but-no-profit", (
            "Skill but no profit: the forecast beats chance, but the gain after costs could be luck "
            "or just the market's."
        )
    if variants > 1 and (deflated or 0) < LEAST_CONFIDENCE:
        return "skill-but-no-profit", (
            f"Skill but no profit: the forecast beats chance, but among {variants:,} variants tried, "
            "one could gain as much by luck."
        )
    return "profitable", (
        "Profitable: the forecast beats chance, and after costs it earned more than luck or its exposure "
        "to the market would explain."
    )
