"""The commands that set rlconsole up."""
