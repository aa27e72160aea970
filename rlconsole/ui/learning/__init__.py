"""Whether a run is learning: its vital signs, and what its policy wrote."""
