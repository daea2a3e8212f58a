"""One step of a sampler: the block that it updates, its target, and where to test it."""
