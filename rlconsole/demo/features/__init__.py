"""What the demo lays out for each feature."""
