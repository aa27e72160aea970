"""Trainers that are described in YAML: what it can say, and the parser for any of them."""
