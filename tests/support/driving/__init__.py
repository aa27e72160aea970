"""Driving the console and the commands as a user would."""
