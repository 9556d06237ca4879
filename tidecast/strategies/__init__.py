"""Forecasts and holdings in, target weights out."""
