"""The cleanup wizard, and the list of cleanups."""
