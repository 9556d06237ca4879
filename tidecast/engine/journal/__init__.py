"""A paper account's journal: its inputs, forecasts, orders and fills, in one SQLite file."""
