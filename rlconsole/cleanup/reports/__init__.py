"""The model card and the training reports."""
