"""Where the disk went, and pruning checkpoints to get it back."""
