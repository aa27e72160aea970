"""Where a test's jobs run: the lab, a host, or a made-up cluster."""
