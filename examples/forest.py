"""A scikit-learn estimator as a model. A regressor works the same way.

tidecast backtest --set model.name=examples/forest.py:forest --set model.window=1
"""

from sklearn.ensemble import RandomForestClassifier


def forest(trees: int = 50) -> RandomForestClassifier:
    return RandomForestClassifier(trees, max_depth=3, min_samples_leaf=30, max_features=None)
