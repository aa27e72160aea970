"""The commands that launch, record, compare and publish runs."""
