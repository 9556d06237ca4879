"""Symbols, dated rules and the bar panel: plain data that every other part shares."""
