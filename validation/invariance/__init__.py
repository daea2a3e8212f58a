"""The exact invariance test of a sampler's step."""
