"""A run's parameters: what it was given, what its config holds, and how runs differ in them."""
