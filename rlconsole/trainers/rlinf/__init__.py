"""RLinf."""
