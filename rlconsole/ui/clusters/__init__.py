"""Logging in to the clusters, polling them, and showing their state."""
