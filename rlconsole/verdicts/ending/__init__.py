"""How and why a job ended."""
