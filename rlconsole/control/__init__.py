"""Changing jobs, and running commands inside them."""
