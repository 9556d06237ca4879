"""Headlines into scores from -1 to 1: jieba's words, n-grams, a lexicon's cues, and an SVM."""

from tidecast.models.sentiment.built_in import builtin
from tidecast.models.sentiment.returns import walk_forward_scores
from tidecast.models.sentiment.scorer import Scorer
from tidecast.models.sentiment.storage import load

__all__ = ["Scorer", "builtin", "load", "walk_forward_scores"]
