"""PyMC models, written from the generative story."""
