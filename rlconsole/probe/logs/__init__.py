"""Reading and searching a log."""
