"""Looks at a paper account, and changes nothing: its status, report and live page, and its check by a backtest."""
