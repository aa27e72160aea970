"""Finding a run's logs and metric files, and reading what is new in them."""
