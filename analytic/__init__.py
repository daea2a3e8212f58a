"""Closed forms. Nothing here imports PyMC."""
