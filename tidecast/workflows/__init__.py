"""The jobs that users run; each wires the other parts together."""
