"""Features from a function, which is given one symbol's adjusted bars.

tidecast backtest --set "model.features=[returns, examples/my_features.py:stretch]"
"""

import pandas as pd


def stretch(bars: pd.DataFrame) -> pd.DataFrame:
    close = bars["close"]
    return pd.DataFrame({"to_mean": close / close.rolling(60).mean(), "swing": close.pct_change().rolling(20).std()})
