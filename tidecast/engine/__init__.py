"""The one exchange and ledger, and the loops that drive them."""
