"""What is asked of a cluster at each poll."""
