"""Users' backtrader strategies, under real Cerebro, on our feed and our exchange."""
