"""What a job's submit line and batch script say: where it writes, and what work it does."""
