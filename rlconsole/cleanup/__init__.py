"""Publishes a finished run, proves that it is safe elsewhere, and only then deletes it."""
