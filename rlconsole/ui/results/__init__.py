"""Comparing, fetching and benchmarking runs."""
