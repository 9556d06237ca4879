"""Neural networks: the torch modules, their compiled kernels and the trainer."""
