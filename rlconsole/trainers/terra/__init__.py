"""Terra."""
