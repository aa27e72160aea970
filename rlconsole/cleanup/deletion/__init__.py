"""The last step: what is listed, asked and removed."""
