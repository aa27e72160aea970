"""rsl_rl."""
