"""Modal screens that any feature can use."""
