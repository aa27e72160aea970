"""Reading a log for a person."""
