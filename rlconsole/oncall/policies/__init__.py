"""Acting on runs without asking, as the user has said in advance: once, on fresh evidence, and on the record."""
