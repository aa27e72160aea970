"""The tests that `.ci/versions` repeats on each version of Slurm."""
