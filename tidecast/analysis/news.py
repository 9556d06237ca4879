"""What the news did for a run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from tidecast.analysis.evaluation import Evaluation

COMPARED = ["verdict", "rank_ic", "hit_rate", "rmse_ratio", "total_return", "sharpe", "costs"]


class Story(NamedTuple):
    known_at: pd.Timestamp
    symbol: str
    text: str
    score: float
    words: list[tuple[str, float]]  # and how far each pushes the score


@dataclass(frozen=True)
class NewsEffect:
    without: "Evaluation"  # the same run with no news
    headlines: int  # in the test period
    share: float  # of the forecasts that had news
    weights: list[float] | None  # the latest, for a symbol's own news and the market's
    stories: list[Story]

    @property
    def note(self) -> str:
        if not self.headlines:
            return "There is no news in the test period, so the forecast is the model's own."
        weights = " A score of 1 last shifted one by {:.3%}, or by {:.3%} if market-wide."
        return f"Of the forecasts, {self.share:.1%} had news, from {self.headlines:,} headlines." + (
            weights.format(*self.weights) if self.weights else ""
        )

    @property
    def summary(self) -> dict[str, Any]:
        without = {key: self.without.summary[key] for key in COMPARED}
        return {"headlines": self.headlines, "share": self.share, "weights": self.weights, "without": without}
