"""Made-up logs, scripts and configs."""
