"""The cache that one user's consoles share: jobs, read positions and curves."""
