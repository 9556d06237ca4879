"""Paper trading: the backtest's config, one bar at a time, on a journal."""
