"""Finding and redacting secrets in files."""
