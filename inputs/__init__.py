"""Checked arrays, data files, seeds and the error types."""
