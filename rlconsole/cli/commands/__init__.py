"""The commands that watch and control runs."""
