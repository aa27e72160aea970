"""What a run's curves say."""
