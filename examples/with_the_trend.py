"""A backtrader strategy: follow the forecast, but only above the moving average.

tidecast backtest --set strategy.name=examples/with_the_trend.py:WithTheTrend --set strategy.period=100
"""

import backtrader as bt


class WithTheTrend(bt.Strategy):
    params = (("period", 50), ("edge", 0.0))

    def __init__(self) -> None:
        self.average = bt.ind.SMA(self.data.close, period=self.p.period)

    def next(self) -> None:
        rising = self.data.close[0] > self.average[0]
        if not self.position and rising and self.data.forecast[0] > self.p.edge:
            self.order_target_percent(target=1.0)
        elif self.position and (not rising or self.data.forecast[0] < 0):
            self.close()
