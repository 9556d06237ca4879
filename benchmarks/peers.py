"""The peers on each workload. `engine.py` runs this in an environment of their own."""

import os

import backtrader as bt
import numpy as np
import pandas as pd
from workloads import CASH, COMMISSION, THRESHOLDS, Follow, Rebalance, compete

os.environ["RAPTORBT_NO_VERSION_CHECK"] = "1"  # or it goes online
PRICES = ["open", "high", "low", "close", "volume"]


def backtrader(name, frame):
    class Scored(bt.feeds.PandasData):
        lines = ("forecast",)
        params = (("forecast", "score"),)

    tables = [rows.set_index("date").drop(columns="symbol") for _, rows in frame.groupby("symbol")]

    def job():
        cerebro = bt.Cerebro()
        for table in tables:
            cerebro.adddata(Scored(dataname=table))
        cerebro.addstrategy(Follow if name == "W1" else Rebalance)
        cerebro.broker.setcash(CASH)
        cerebro.broker.setcommission(COMMISSION)
        cerebro.run()
        return cerebro.broker.getvalue()

    return job


def vectorbt(name, frame):
    import vectorbt as vbt

    wide = frame.pivot(index="date", columns="symbol")
    opens, closes, scores = (wide[column].astype(float) for column in ("open", "close", "score"))
    terms = {"price": opens, "fees": COMMISSION, "init_cash": CASH, "freq": "1D"}

    def job():
        signal = scores.shift()
        if name == "W2":
            sizing = {"size_type": "targetpercent", "val_price": closes.shift(), "size_granularity": 1}
            shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto"}
            return vbt.Portfolio.from_orders(closes, signal, **sizing, **shared, **terms).final_value()
        levels = THRESHOLDS if name == "W3" else 0
        runs = vbt.Portfolio.from_signals(closes, signal.to_numpy() > levels, signal.to_numpy() <= levels, **terms)
        if name == "W3":
            runs.sharpe_ratio()
        return float(runs.final_value().mean())

    return job


def raptorbt(name, frame, callback=False):
    import raptorbt as rbt

    config = rbt.BacktestConfig(initial_capital=CASH, fees=COMMISSION, fill_timing="next_bar_open")
    config.max_positions = 30
    tables = dict(list(frame.groupby("symbol")))

    def arrays(rows):
        return rows["date"].to_numpy("datetime64[ns]").view("i8"), *(rows[column].to_numpy() for column in PRICES)

    def job():
        scores = frame["score"].to_numpy()

        class Callback(rbt.Strategy):
            long = False  # context.position lags a bar behind the fill

            def on_bar(self, context):
                if (scores[context.idx] > 0) != self.long:
                    self.close_position() if self.long else self.enter()
                    self.long = not self.long

        if callback:
            return rbt.run_strategy_backtest(
                Callback, *arrays(frame), config=config, bar_stamp="close"
            ).metrics.end_value
        if name == "W2":
            signals = {symbol: rows["score"].to_numpy() for symbol, rows in tables.items()}
            legs = [(*arrays(tables[symbol]), own > 0, own == 0, 1, 1.0, symbol) for symbol, own in signals.items()]
            return rbt.run_portfolio_backtest(legs, config).metrics.end_value
        bars, levels = arrays(frame), THRESHOLDS if name == "W3" else [0]
        runs = [rbt.run_single_backtest(*bars, scores > x, scores <= x, config=config).metrics for x in levels]
        return float(np.mean([(run.end_value, run.sharpe_ratio) for run in runs], axis=0)[0])

    return job


def pybroker(name, frame):
    import pybroker as pb

    pb.disable_logging()
    pb.disable_progress_bar()
    pb.register_columns("weight")
    frame = frame.rename(columns={"score": "weight"})
    config = pb.StrategyConfig(initial_cash=CASH, fee_mode=pb.FeeMode.ORDER_PERCENT, fee_amount=100 * COMMISSION)

    def rebalance(context):
        if not np.isnan(target := context.weight[-1]):
            held = context.long_pos()
            change = context.calc_target_shares(target) - (held.shares if held else 0)
            if change > 0:
                context.buy_shares, context.buy_fill_price = change, pb.PriceType.OPEN
            elif change < 0:
                context.sell_shares, context.sell_fill_price = -change, pb.PriceType.OPEN

    def job():
        strategy = pb.Strategy(frame, frame["date"].min(), frame["date"].max() + pd.Timedelta(days=1), config)
        strategy.add_execution(rebalance, frame["symbol"].unique().tolist())
        return float(strategy.backtest(calc_bootstrap=False).portfolio["market_value"].iloc[-1])

    return job


if __name__ == "__main__":
    compete({peer.__name__: peer for peer in (backtrader, vectorbt, raptorbt, pybroker)})
