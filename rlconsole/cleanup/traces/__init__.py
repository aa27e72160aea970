"""Harbor's trials as a dataset."""
