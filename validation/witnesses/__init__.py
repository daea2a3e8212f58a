"""Each witness tests a claim against the model by its own route."""
