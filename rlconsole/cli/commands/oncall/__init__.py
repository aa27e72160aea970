"""The commands for whoever is on call."""
