"""What a cleanup records, and who may add to it."""
