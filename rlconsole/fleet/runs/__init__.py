"""One run: how it is made of jobs, and what is known of it."""
