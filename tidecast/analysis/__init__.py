"""Metrics, statistical tests, the verdict and the report."""
