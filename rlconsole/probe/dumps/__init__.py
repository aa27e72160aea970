"""Reading rollouts from the files that trainers dump them in."""
