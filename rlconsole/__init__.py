"""A terminal console for reinforcement-learning jobs on Slurm clusters."""

__version__ = "0.2.0"
