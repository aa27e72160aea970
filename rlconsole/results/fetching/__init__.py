"""Bringing a run's files and checkpoints to this machine."""
