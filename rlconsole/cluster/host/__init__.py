"""A GPU host without Slurm."""
