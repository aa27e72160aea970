"""Finding files of metrics, and reading their numbers."""
