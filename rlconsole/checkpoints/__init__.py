"""Finding a run's checkpoints, and choosing among them."""
