"""Finding the modes of a log density, and the bulk of its mass around them."""
