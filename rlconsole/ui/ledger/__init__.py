"""The ledger's diff."""
