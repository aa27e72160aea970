"""The lines by which failures are known, whichever trainer printed them."""
