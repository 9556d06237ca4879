"""Bars in, out-of-sample forecasts out."""
