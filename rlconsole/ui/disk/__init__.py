"""The disk screen and the prune wizard."""
