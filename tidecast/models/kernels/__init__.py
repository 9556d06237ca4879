"""Numba kernels that stand in for torch operations, and the tracer that strings them together."""
